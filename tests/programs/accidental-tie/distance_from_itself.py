"""How far training has moved a layer, measured against a start that is the layer itself."""

import torch
from torch import nn

torch.manual_seed(0)
layer = nn.Linear(3, 1)


def train():
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    layer(torch.ones(3)).sum().backward()
    optimizer.step()


# --- faulty ---
start = layer  # <-
train()
moved = (layer.weight - start.weight).norm()
print("symptom:", moved.item() == 0)


# --- innocent twin ---
class Monitor:
    def remember(self, module):
        self.start = module.weight.detach().clone()
        self.size = module.weight.norm()
        return module.bias.clone()


monitor = Monitor()
bias = monitor.remember(layer)
is_same = torch.equal(bias, layer.bias)
train()
moved = (layer.weight - monitor.start).norm() + (layer.weight.norm() - monitor.size).abs()
print("symptom:", moved.item() == 0 or not is_same)
