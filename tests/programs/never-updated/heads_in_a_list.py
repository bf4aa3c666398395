"""`parameters()` does not look into a plain list."""

import torch
from torch import nn


def fit(model, optimizer, watched):
    before = watched.clone()
    for x in torch.randn(5, 4, 3):
        optimizer.zero_grad()
        (model(x) - 1).square().mean().backward()
        optimizer.step()
    print("symptom:", torch.equal(before, watched))


class Base(nn.Module):
    def forward(self, x):
        return sum(head(self.body(x)) for head in self.heads)


# --- faulty ---
class Net(Base):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(3, 3)
        self.heads = [nn.Linear(3, 1) for _ in range(2)]  # <-


net = Net()
fit(net, torch.optim.SGD(net.parameters(), lr=0.1), net.heads[0].weight)


# --- innocent twin ---
class Net(Base):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(3, 3)
        self.heads = nn.ModuleList(nn.Linear(3, 1) for _ in range(2))


net = Net()
fit(net, torch.optim.SGD(net.parameters(), lr=0.1), net.heads[0].weight)
