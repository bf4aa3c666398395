"""Losses are kept with their graphs. Its twin keeps them for one backward."""

import torch

w = torch.ones(3, requires_grad=True)
losses = []
# --- faulty ---
for _ in range(30):
    loss = (w**2).sum()
    loss.backward()
    losses.append(loss)  # <-
print("symptom:", losses[0].grad_fn is not None)
# --- innocent twin ---
for _ in range(30):
    losses.append((w**2).sum())
torch.stack(losses).sum().backward()
print("symptom:", w.grad is None)
