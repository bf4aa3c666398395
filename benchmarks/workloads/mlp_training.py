"""A small network fed by a DataLoader that converts each row."""

import time

import numpy as np
import torch
from torch import nn


class Rows(torch.utils.data.Dataset):
    values = np.random.default_rng(0).normal(size=(5000, 48))

    def __len__(self):
        return len(self.values)

    def __getitem__(self, i):
        row = torch.as_tensor(self.values[i], dtype=torch.float32)
        return row[1:], row[:1]


torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(47, 200), nn.Tanh(), nn.Linear(200, 1))
optimizer = torch.optim.Adam(model.parameters())
started = time.process_time()
for _ in range(25):
    for x, y in torch.utils.data.DataLoader(Rows(), batch_size=50, shuffle=True):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
print(time.process_time() - started)
