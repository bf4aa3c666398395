"""`no_grad()` alone does nothing. `set_grad_enabled` alone does."""

import torch
from torch import nn

model = nn.Linear(2, 2)


# --- faulty ---
def evaluate(x):
    torch.no_grad()  # <-
    return model(x)


print("symptom:", evaluate(torch.ones(2)).requires_grad)


# --- innocent twin ---
def evaluate(x):
    torch.set_grad_enabled(False)
    return model(x)


print("symptom:", evaluate(torch.ones(2)).requires_grad)
