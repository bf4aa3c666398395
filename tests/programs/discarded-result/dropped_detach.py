"""`detach()` is dropped, so the hidden state keeps its graph."""

import torch

hidden = torch.ones(2, requires_grad=True) * 2
# --- faulty ---
hidden.detach()  # <-
print("symptom:", hidden.requires_grad)
# --- innocent twin ---
hidden.detach_()
print("symptom:", hidden.requires_grad)
