"""A hook keeps an output that an in-place ReLU then changes. A plain ReLU leaves it."""

import torch
from torch import nn

kept = {}


def record(module, inputs, output):
    kept["linear"] = output.detach()  # <-


def run(inplace):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(inplace=inplace))
    model[0].register_forward_hook(record)
    model(torch.randn(8, 4))
    print("symptom:", kept["linear"].min().item() == 0)


# --- faulty ---
run(True)
# --- innocent twin ---
run(False)
