"""Sums and lists that hold a graph for one step only, and optimizers that wait their turn."""

import torch
from torch import nn

torch.manual_seed(0)
trunk, heads = nn.Linear(3, 3), nn.ModuleList(nn.Linear(3, 1) for _ in range(14))
optimizer = torch.optim.SGD(trunk.parameters(), lr=0.01)
later = torch.optim.SGD(heads.parameters(), lr=0.01)


def total_loss(x):
    features = [trunk(x)]
    features.append(features[0].tanh())
    loss = features[1].pow(2).mean()
    loss += features[0].abs().mean()
    for head in heads:
        loss = loss + head(features[1]).pow(2).mean()
    return loss


for step in range(300):
    optimizer.zero_grad()
    later.zero_grad()
    total_loss(torch.randn(4, 3)).backward()
    (optimizer if step < 200 else later).step()
pending = 0
for step in range(200):
    pending = pending + trunk(torch.randn(3)).pow(2).sum()
    if step % 50 == 49:
        pending.backward()
        optimizer.step()
        optimizer.zero_grad()
        pending = 0
print(total_loss(torch.ones(1, 3)))
