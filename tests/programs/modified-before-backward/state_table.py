"""Each step's state is written into the table that the last step read."""

import torch

w, states = torch.ones(2, requires_grad=True), torch.ones(4, 2)
# --- faulty ---
for t in range(3):
    states[t + 1] = states[t] * w  # <-
states.sum().backward()
print("symptom:", w.grad is None)
# --- innocent twin ---
for t in range(3):
    states[t + 1] = w + states[t]
states.sum().backward()
print("symptom:", w.grad is None)
