"""A helper clips through `.data` between forward and backward. Its twin clips afterwards."""

import torch

w = torch.full((3,), 2.0, requires_grad=True)


def clip(weights):
    weights.data.clamp_(-1, 1)  # <-


loss = (w * w).sum()
# --- faulty ---
clip(w)
loss.backward()
print("symptom:", w.grad[0].item() != 4)
# --- innocent twin ---
loss.backward()
clip(w)
print("symptom:", w.grad[0].item() != 4)
