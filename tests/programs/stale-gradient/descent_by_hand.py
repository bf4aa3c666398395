"""There is no optimizer, and the update forgets to clear the gradient."""

import torch

weight = torch.zeros(2, requires_grad=True)
# --- faulty ---
for _ in range(5):
    weight.sum().backward()
    with torch.no_grad():
        weight -= weight.grad  # <-
print("symptom:", weight[0].item() != -5)
# --- innocent twin ---
for _ in range(5):
    weight.sum().backward()
    with torch.no_grad():
        weight -= weight.grad
    weight.grad.data.zero_()
print("symptom:", weight[0].item() != -5)
