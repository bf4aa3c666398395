"""A gradient that is taken without `create_graph` is a constant."""

import torch
from torch import nn

critic = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1))
x = torch.ones(2, requires_grad=True)
# --- faulty ---
(slope,) = torch.autograd.grad(critic(x).sum(), x)  # <-
loss = critic(x).sum() + (slope.norm() - 1) ** 2
loss.backward()
print("symptom:", not slope.requires_grad)
# --- innocent twin ---
(slope,) = torch.autograd.grad(critic(x).sum(), x)
loss = critic(x + 0.1 * slope).sum() / slope.norm()
loss.backward()
