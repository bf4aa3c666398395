"""An initialiser is given a masked selection. A slice is a view."""

import torch
from torch import nn

layer = nn.Linear(4, 4)
# --- faulty ---
with torch.no_grad():
    nn.init.zeros_(layer.weight[torch.tensor([0, 2])])  # <-
print("symptom:", layer.weight[0].abs().sum().item() > 0)
# --- innocent twin ---
with torch.no_grad():
    nn.init.zeros_(layer.weight[::2])
print("symptom:", layer.weight[0].abs().sum().item() > 0)
