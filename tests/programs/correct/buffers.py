"""Two buffers that trade names, and a value that is changed and then stored back."""

import numpy as np
import torch


def diffuse(steps):
    old, new = np.arange(8.0), np.zeros(8)
    frames = old, new
    for _ in range(steps):
        new[1:-1] = (old[:-2] + old[2:]) / 2
        old, new = new, old
    return frames[steps % 2].sum()


def decay(layer):
    weight = layer.weight.data.float()
    weight *= 0.5
    layer.weight.data = weight
    return weight - 1


def halve(box):
    values = np.asarray(box["values"])
    values *= 0.5
    box["values"][:] = values
    return values - 1


layer = torch.nn.Linear(2, 2).requires_grad_(False)
box = {"values": np.ones(3)}
print(diffuse(6), decay(layer), layer.weight.sum(), halve(box), box["values"].sum())
