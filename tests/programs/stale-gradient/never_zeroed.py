"""Nothing clears the gradients. Its twin accumulates four batches on purpose."""

import torch
from torch import nn

model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, nesterov=True, foreach=True)
# --- faulty ---
for _ in range(6):
    model.bias.sum().backward()
    last = model.bias.grad.item()
    optimizer.step()  # <-
print("symptom:", last != 1)
# --- innocent twin ---
for number in range(24):
    (model.bias.sum() / 4).backward()
    if number % 4 == 3:
        last = model.bias.grad.item()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
print("symptom:", last != 1)
