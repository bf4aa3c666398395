import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
layer = nn.Linear(2, 2).to(device)

# --- faulty ---
bias = layer.bias.detach().cpu().numpy()  # <-
bias[0] = 7
print(layer.bias.sum().item() > 5)

# --- innocent twin ---
bias = layer.bias.detach().cpu().numpy()
bias[0] = 7
layer.bias.data = torch.from_numpy(bias).to(device)
print(layer.bias.sum().item() > 5)
