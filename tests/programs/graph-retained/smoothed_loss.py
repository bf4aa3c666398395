"""A moving average of the loss chains every step's graph."""

import torch

w, smooth = torch.ones(3, requires_grad=True), 0.0
# --- faulty ---
for _ in range(40):
    loss = (w**2).sum()
    loss.backward()
    smooth = 0.9 * smooth + 0.1 * loss  # <-
print("symptom:", torch.is_tensor(smooth) and smooth.requires_grad)
# --- innocent twin ---
for _ in range(40):
    loss = (w**2).sum()
    loss = 0.5 * loss + w.sum()
    loss.backward()
    smooth = 0.9 * smooth + 0.1 * loss.item()
print("symptom:", torch.is_tensor(smooth))
