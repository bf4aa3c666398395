"""A frozen reference is a shallow copy of the model. Its twin is a moving average."""

import torch
from torch import nn

torch.manual_seed(0)
model, x = nn.Linear(3, 2), torch.randn(8, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def train():
    optimizer.zero_grad()
    model(x).pow(2).mean().backward()
    optimizer.step()


# --- faulty ---
anchor = {name: p.data for name, p in model.named_parameters()}  # <-
for _ in range(5):
    train()
    penalty = sum(((p - anchor[name]) ** 2).sum() for name, p in model.named_parameters())
print("symptom:", penalty.item() == 0)
# --- innocent twin ---
shadow = {name: p.data.clone() for name, p in model.named_parameters()}
for _ in range(5):
    train()
    for name, p in model.named_parameters():
        shadow[name].mul_(0.9).add_(p.data, alpha=0.1)
print("symptom:", torch.equal(shadow["weight"], model.weight))
