"""Noise is added to a batch that is a slice of the data. An index array gives a copy."""

import torch
from torch import nn

data, model = torch.zeros(64, 4), nn.Linear(4, 1)


def augment(batch):
    batch += 0.1 * torch.randn_like(batch)  # <-
    return batch


def train(batches):
    for _ in range(3):
        for where in batches:
            model(augment(data[where])).sum().backward()
    print("symptom:", data.abs().sum().item() > 0)


# --- faulty ---
train([slice(i, i + 16) for i in range(0, 64, 16)])
# --- innocent twin ---
train(torch.randperm(64).split(16))
