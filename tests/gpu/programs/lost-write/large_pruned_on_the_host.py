"""Pruning changes only the host's copy of the weights."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(0)
layer = nn.Linear(64, 64).cuda()


# --- faulty ---
def prune(module, share):
    weights = module.weight.detach().cpu().numpy()
    weights[np.abs(weights) < np.quantile(np.abs(weights), share)] = 0  # <-


prune(layer, 0.5)
print("symptom:", (layer.weight == 0).float().mean().item() < 0.4)


# --- innocent twin ---
def prune(module, share):
    weights = module.weight.detach().cpu().numpy()
    weights[np.abs(weights) < np.quantile(np.abs(weights), share)] = 0
    module.weight.data.copy_(torch.from_numpy(weights))


prune(layer, 0.5)
print("symptom:", (layer.weight == 0).float().mean().item() < 0.4)
