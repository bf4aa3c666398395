import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"

# --- faulty ---
layer = nn.Linear(2, 2).to(device)
layer.scale = nn.Parameter(torch.ones(2)).to(device)  # <-

# --- innocent twin ---
layer = nn.Linear(2, 2).to(device)
layer.scale = nn.Parameter(torch.ones(2, device=device))
