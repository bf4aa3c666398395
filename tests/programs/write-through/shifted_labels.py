"""Labels are made zero-based in the stored targets at each epoch."""

import torch
from torch import nn

targets = torch.tensor([5, 6, 7])


def loss_for(labels):
    labels -= 1  # <-
    return nn.functional.cross_entropy(torch.arange(24.0).view(3, 8), labels)


# --- faulty ---
losses = {loss_for(targets.long()).item() for _ in range(3)}
print("symptom:", len(losses) > 1)
# --- innocent twin ---
losses = {loss_for(targets.int().long()).item() for _ in range(3)}
print("symptom:", len(losses) > 1)
