import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
norm = nn.BatchNorm1d(2)

# --- faulty ---
steps = norm.num_batches_tracked  # <-
norm.to(device)
norm.num_batches_tracked.add_(1)
print(steps.item())

# --- innocent twin ---
norm.to(device)
steps = norm.num_batches_tracked
norm.num_batches_tracked.add_(1)
print(steps.item())
