"""A converter that gives a model its own layers back, and a model that is multiplied by itself."""

import torch
from torch import nn


def converted(module):
    result = module
    if isinstance(module, nn.ReLU):
        result = nn.GELU()
    for name, child in module.named_children():
        result.add_module(name, converted(child))
    return result


class Rotation(nn.Module):
    def __init__(self, z):
        super().__init__()
        self.z = nn.Parameter(z)

    def __mul__(self, right):
        return self.z * right.z


model = converted(nn.Sequential(nn.Sequential(nn.Linear(2, 2)), nn.ReLU()))
turn = Rotation(torch.ones(2))
print((turn * turn).shape, model(torch.ones(2)).shape)
