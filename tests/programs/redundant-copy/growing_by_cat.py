"""A tensor grows by `cat`. Its twin slides a window of one size."""

import torch

outputs = torch.zeros(10, 500)
# --- faulty ---
for _ in range(100):
    outputs = torch.cat([outputs, torch.ones(10, 500)])  # <-
# --- innocent twin ---
for _ in range(100):
    outputs = torch.cat([outputs[1:], torch.ones(1, 500)])
