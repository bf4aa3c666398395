"""A recurrent state is overwritten through `.data`. Rebinding `.data` writes nothing."""

import torch

w, state = torch.ones(3, requires_grad=True), torch.ones(3)
loss = (w * state).sum()
# --- faulty ---
state.data.copy_(torch.zeros(3))  # <-
loss.backward()
print("symptom:", w.grad.sum().item() != 3)
# --- innocent twin ---
state = torch.zeros(3)
loss.backward()
print("symptom:", w.grad.sum().item() != 3)
