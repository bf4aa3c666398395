"""A meter adds up tensors. Its twin is given numbers."""

import torch


class Meter:
    total = 0.0

    def update(self, value):
        self.total += value  # <-


meter, w = Meter(), torch.ones(3, requires_grad=True)
# --- faulty ---
for _ in range(30):
    loss = (w**2).sum()
    loss.backward()
    meter.update(loss)
print("symptom:", meter.total.grad_fn is not None)
# --- innocent twin ---
for _ in range(30):
    loss = (w**2).sum()
    loss.backward()
    meter.update(loss.detach())
print("symptom:", meter.total.grad_fn is not None)
