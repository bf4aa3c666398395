"""Pruning, initialisation, flat views and a temporary swap of weights, all on purpose."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(0)
model, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2)), torch.randn(8, 4)


def prune(weight, share):
    weight[weight.abs() < weight.abs().quantile(share)] = 0
    return (weight != 0).float()


def renormalise(weight):
    weight /= weight.norm(dim=1, keepdim=True) + 1e-6


masks = [prune(model[i].weight.data, 0.3) for i in (0, 2)]
renormalise(model[0].weight.data)
state = model.state_dict()
state["2.bias"].fill_(0.1)
state["2.weight"] *= 0.5
model.load_state_dict(state)
model[0].bias.detach().numpy()[:] = np.arange(4)
optimizer, best = torch.optim.SGD(model.parameters(), lr=0.1), float("inf")
for _ in range(15):
    backup = [p.detach().clone() for p in model.parameters()]
    optimizer.zero_grad()
    model(x).pow(2).mean().backward()
    with torch.no_grad():
        for p in model.parameters():
            p += 0.05 * p.grad
    loss = model(x).pow(2).mean()
    loss.backward()
    for p, saved in zip(model.parameters(), backup, strict=True):
        p.data.copy_(saved)
    optimizer.step()
    if loss.item() < best:
        best, kept = loss.item(), {k: v.clone() for k, v in model.state_dict().items()}
model.load_state_dict(kept)
flat = model[0].weight.data.view(-1)
for i in range(4):
    original = flat[i].item()
    flat[i] = original + 1e-3
    print(model(x).sum().item())
    flat[i] = original
