"""A hook adds to a layer's output, which is a slice of its weight."""

import torch
from torch import nn


class Positions(nn.Embedding):
    def forward(self, count):
        return self.weight[:count]


def steer(module, inputs, result):
    result += 1.0  # <-


def run(layer, given):
    layer.register_forward_hook(steer)
    with torch.no_grad():
        first, second = (layer(given).sum().item() for _ in range(2))
    print("symptom:", first != second)


# --- faulty ---
run(Positions(4, 2), 3)
# --- innocent twin ---
run(nn.Embedding(4, 2), torch.arange(3))
