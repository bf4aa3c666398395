"""A tensor that requires grad is no parameter of the module that holds it."""

import torch
from torch import nn


def fit(model, optimizer, watched):
    before = watched.clone()
    for x in torch.randn(5, 4, 3):
        optimizer.zero_grad()
        (model(x) - 1).square().mean().backward()
        optimizer.step()
    print("symptom:", torch.equal(before, watched))


class Scaled(nn.Linear):
    def forward(self, x):
        return super().forward(x) * self.scale


net = Scaled(3, 1)
# --- faulty ---
net.scale = torch.ones(1, requires_grad=True)  # <-
fit(net, torch.optim.SGD(net.parameters(), lr=0.1), net.scale)
# --- innocent twin ---
net.scale = torch.ones(1, requires_grad=True)
fit(net, torch.optim.SGD([*net.parameters(), net.scale], lr=0.1), net.scale)
