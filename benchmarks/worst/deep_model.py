"""A model of 1,000 small layers is built and trained."""

import time

import torch
import torch._dynamo
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 8)

    def forward(self, x):
        return x + torch.tanh(self.linear(x)) * 0.01


torch.set_num_threads(1)
start = time.process_time()
model = nn.Sequential(*[Block() for _ in range(1000)])
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
x = torch.randn(4, 8)
for _ in range(30):
    optimizer.zero_grad()
    model(x).square().mean().backward()
    optimizer.step()
print(time.process_time() - start)
