"""Truncated backpropagation, accumulated gradients, residual sums and per-step lists of terms."""

import torch
from torch import nn

torch.manual_seed(0)
cell, head, norm = nn.GRUCell(3, 3), nn.Linear(3, 3), nn.LayerNorm(3)
optimizer = torch.optim.SGD([*cell.parameters(), *head.parameters(), *norm.parameters()], lr=0.01)
hidden, running, scale = torch.zeros(2, 3), 0.0, 1.0
for step in range(40):
    hidden = torch.autograd.Variable(hidden.data) if step % 2 else hidden.detach()
    outputs = []
    for _ in range(14):
        hidden = cell(torch.randn(2, 3), hidden)
        outputs.append(hidden)
    x = torch.stack(outputs)
    x = x + head(x)
    terms = {"fit": norm(x).pow(3).mean()}
    terms["size"] = x.abs().mean()
    parts = [terms["fit"]]
    parts.append(terms["size"] / terms["size"].item())
    loss = sum(parts)
    loss = loss + 0.1 * head.weight.norm()
    loss += (x - x.mean().item()).pow(2).mean() / scale
    (loss / 4).backward()
    scale = 0.9 * scale + 0.1 * abs(float(loss.detach()))
    running += loss.item()
    if step % 4 == 3:
        optimizer.step()
        optimizer.zero_grad()
print(running)
