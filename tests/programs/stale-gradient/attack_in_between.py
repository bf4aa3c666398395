"""The pass that makes an adversarial input comes after the clearing, and fills the weights too."""

import torch
from torch import nn

model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def attacked(x):
    x = x.clone().requires_grad_()
    model(x).sum().backward()  # <-
    return (x + 0.1 * x.grad.sign()).detach()


# --- faulty ---
for x in torch.randn(5, 1, 3):
    optimizer.zero_grad()
    loss = model(attacked(x)).sum()
    loss.backward()
    optimizer.step()
print("symptom:", model.bias.grad.item() != 1)
# --- innocent twin ---
for x in torch.randn(5, 1, 3):
    loss = model(attacked(x)).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("symptom:", model.bias.grad.item() != 1)
