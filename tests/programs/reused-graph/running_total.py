"""The sum of the losses is never started afresh."""

import torch
from torch import nn

model = nn.Linear(2, 1)
total = torch.zeros(())
# --- faulty ---
for x in torch.randn(3, 2):
    total = total + model(x).square().sum()  # <-
    total.backward()
# --- innocent twin ---
for x in torch.randn(3, 2):
    loss = model(x).square().sum()
    loss.backward()
    total = total + loss.detach()
