"""Gradients are clipped in a half-precision copy."""

import torch

w = torch.ones(3, requires_grad=True)
(w * 9).sum().backward()
# --- faulty ---
w.grad.half().clamp_(-1, 1)  # <-
print("symptom:", w.grad.max().item() > 1)
# --- innocent twin ---
w.grad.float().clamp_(-1, 1)
print("symptom:", w.grad.max().item() > 1)
