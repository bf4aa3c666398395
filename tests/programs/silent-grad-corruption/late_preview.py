"""Late in the run an activation is rescaled for display. Its twin rescales a new array."""

import torch

w = torch.zeros(3, requires_grad=True)
# --- faulty ---
for step in range(3000):
    w.grad = None
    y = w.exp()
    if step == 2999:
        preview = y.detach().numpy()
        preview *= 255  # <-
    y.sum().backward()
print("symptom:", w.grad[0].item() != 1)
# --- innocent twin ---
for step in range(3000):
    w.grad = None
    y = w.exp()
    if step == 2999:
        preview = y.detach().numpy() + 1
        preview *= 255
    y.sum().backward()
print("symptom:", w.grad[0].item() != 1)
