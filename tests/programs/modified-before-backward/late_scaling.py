"""Late in the run an activation is scaled in place. Its twin scales a sum, which is not saved."""

import torch

w = torch.ones(3, requires_grad=True)
# --- faulty ---
for step in range(3000):
    y = w.sigmoid()
    if step == 2500:
        y *= 2  # <-
    y.sum().backward()
print("symptom:", w.grad is None)
# --- innocent twin ---
for step in range(3000):
    y = w.sigmoid().sum()
    if step == 2500:
        y *= 2
    y.backward()
print("symptom:", w.grad is None)
