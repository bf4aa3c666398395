"""Few steps, each with much arithmetic."""

import time

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.out = nn.Linear(192, 576), nn.Linear(192, 192)

    def forward(self, x):
        q, k, v = self.project(x).unflatten(-1, (3, 6, 32)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT / 32**0.5).softmax(-1)
        return x + self.out((weights @ v).transpose(1, 2).reshape(x.shape))


torch.set_num_threads(1)
model = nn.Sequential(*(Attention() for _ in range(3)))
optimizer = torch.optim.AdamW(model.parameters())
started = time.process_time()
for _ in range(100):
    x = torch.randn(8, 65, 192)
    optimizer.zero_grad()
    nn.functional.mse_loss(model(x[:, :-1]), x[:, 1:]).backward()
    optimizer.step()
print(time.process_time() - started)
