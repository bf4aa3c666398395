"""A helper masks the output of softmax. Masking its input is allowed."""

import torch

w = torch.ones(4, requires_grad=True)


def mask_first(values):
    values[0] = 0  # <-
    return values


# --- faulty ---
mask_first(w.softmax(0)).pow(2).sum().backward()
print("symptom:", w.grad is None)
# --- innocent twin ---
mask_first(w + 1).softmax(0).pow(2).sum().backward()
print("symptom:", w.grad is None)
