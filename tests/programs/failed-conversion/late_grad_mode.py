"""After thousands of steps without grad, `numpy()` meets a tensor that has it."""

import torch

w = torch.ones(3, requires_grad=True)
# --- faulty ---
for step in range(5000):
    with torch.set_grad_enabled(step > 4500):
        y = w * 2
    values = y.numpy()  # <-
print("symptom:", values[0] != 2)
# --- innocent twin ---
for step in range(5000):
    with torch.no_grad():
        y = w * 2
    values = y.numpy()
print("symptom:", values[0] != 2)
