"""A weight is wrapped in `Parameter` on its way into the loss. Its twin uses it as it is."""

import torch
from torch import nn


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.linear = nn.Parameter(torch.ones(3)), nn.Linear(3, 1)


def fit(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.ones(3)).sum().backward()
        optimizer.step()
    print("symptom:", model.scale.grad is None)


# --- faulty ---
class Wraps(Scaled):
    def forward(self, x):
        return self.linear(x * nn.Parameter(self.scale.exp()))  # <-


fit(Wraps())


# --- innocent twin ---
class Plain(Scaled):
    def forward(self, x):
        return self.linear(x * self.scale.exp())


fit(Plain())
