import copy

import torch
from torch import nn


def fit(model, steps):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        model(torch.randn(4, 2), torch.randn(4, 2)).backward()
        optimizer.step()


class Towers(nn.Module):
    def __init__(self):
        super().__init__()
        self.left = nn.Linear(2, 2)
        self.right = self.left
        self.back = nn.Linear(2, 2)
        self.back.weight = self.left.weight

    def forward(self, one, other):
        return (self.back(self.left(one)) - self.right(other)).square().mean()


towers = Towers()
average = copy.deepcopy(towers)
net = towers
fit(net, 3)
fit(towers, 3)
for slow, fast in zip(average.parameters(), net.parameters()):
    slow.data.lerp_(fast.data, 0.1)
for parameter in towers.parameters():
    weights = parameter.data
    parameter.data.add_(weights, alpha=-0.01)
print(torch.equal(towers.back.weight, towers.left.weight))

body, head = nn.Linear(2, 2), nn.Linear(2, 1)
optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
for step in range(4):
    features = body(torch.randn(4, 2))
    if step < 100:
        features = features.detach()
    optimizer.zero_grad()
    head(torch.cat([features, features])).sum().backward()
    optimizer.step()
