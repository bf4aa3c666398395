"""A training script with a common bug: its best checkpoint is always its last."""

import numpy as np
import torch
from torch import nn


class Table(torch.utils.data.Dataset):
    def __init__(self, seed, slope):
        self.x = np.random.default_rng(seed).normal(size=(64, 8))
        self.y = (slope * self.x.sum(axis=1, keepdims=True)).astype(np.float32)

    def __len__(self):
        return len(self.x)

    def __getitem__(self, i):
        row = self.x[i]
        return torch.from_numpy(row).float(), self.y[i]


def train(model, loader, held_out, epochs):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    best_loss = float("inf")
    for _ in range(epochs):
        for x, y in loader:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(x), y).backward()
            optimizer.step()
        loss = evaluate(model, held_out)
        if loss < best_loss:
            best_loss = loss
            best = model.state_dict()
    model.load_state_dict(best)
    return best_loss


@torch.no_grad()
def evaluate(model, loader):
    return sum(nn.functional.mse_loss(model(x), y).item() for x, y in loader)


torch.manual_seed(0)
model = nn.Linear(8, 1)
loader = torch.utils.data.DataLoader(Table(0, slope=2), batch_size=16)
held_out = torch.utils.data.DataLoader(Table(1, slope=1), batch_size=64)
best_loss = train(model, loader, held_out, epochs=6)
print(f"best loss {best_loss:.2f}, loss of the restored model {evaluate(model, held_out):.2f}")
