"""The trained tensor is rebound to a clamped copy. Its twin clamps in place."""

import torch

image = torch.ones(4, requires_grad=True)
optimizer = torch.optim.SGD([image], lr=0.1)
# --- faulty ---
for _ in range(6):
    optimizer.zero_grad()
    image.sum().backward()
    optimizer.step()  # <-
    image = image.detach().clamp(0, 1).requires_grad_()
print("symptom:", image[0].item() > 0.8)
# --- innocent twin ---
for _ in range(6):
    optimizer.zero_grad()
    image.sum().backward()
    optimizer.step()
    image.data.clamp_(0, 1)
print("symptom:", image[0].item() > 0.8)
