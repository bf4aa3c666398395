"""The loss is rebuilt as a new leaf to silence an error."""

import torch
from torch import nn

model, x = nn.Linear(3, 1), torch.ones(4, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
# --- faulty ---
errors = [model(row).pow(2).sum() for row in x]
loss = torch.tensor(errors, requires_grad=True).mean()  # <-
loss.backward()
optimizer.step()
print("symptom:", model.weight.grad is None)
# --- innocent twin ---
saliency = model(x).detach().requires_grad_()
saliency.pow(2).sum().backward()
model(x).backward(saliency.grad)
optimizer.step()
print("symptom:", model.weight.grad is None)
