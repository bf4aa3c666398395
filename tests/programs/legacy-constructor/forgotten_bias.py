"""One of two parameters is never initialised. Its twin initialises both."""

import torch
from torch import nn

torch.use_deterministic_algorithms(True)  # uninitialised memory then holds NaN


class Affine(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.Tensor(4, 4))
        self.bias = nn.Parameter(torch.Tensor(4))  # <-
        nn.init.xavier_uniform_(self.weight)

    def forward(self, x):
        return x @ self.weight + self.bias


layer = Affine()
# --- faulty ---
print("symptom:", layer(torch.ones(2, 4)).isnan().any().item())
# --- innocent twin ---
layer.bias.data.zero_()
print("symptom:", layer(torch.ones(2, 4)).isnan().any().item())
