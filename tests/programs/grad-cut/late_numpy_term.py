"""After a long warm-up a loss term is computed in NumPy. Its twin computes a weight there."""

import numpy as np
import torch

w = torch.ones(3, requires_grad=True)
# --- faulty ---
for step in range(3000):
    w.grad = None
    loss = (w * 0).sum()
    if step > 2900:
        loss = loss + torch.tensor(np.square(w.detach().numpy()).sum())  # <-
    loss.backward()
print("symptom:", w.grad.sum().item() == 0)
# --- innocent twin ---
for step in range(3000):
    w.grad = None
    loss = w.sum()
    if step > 2900:
        loss = loss * torch.tensor(np.square(w.detach().numpy()).sum())
    loss.backward()
print("symptom:", w.grad.sum().item() == 0)
