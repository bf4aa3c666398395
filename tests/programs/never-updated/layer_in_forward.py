"""Each forward pass makes its last layer anew."""

import torch
from torch import nn


def fit(net):
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for x in torch.randn(5, 3):
        optimizer.zero_grad()
        net(x).square().sum().backward()
        optimizer.step()
    print("symptom:", not torch.equal(net(x), net(x)))


# --- faulty ---
class Net(nn.Linear):
    def forward(self, x):
        return nn.Linear(3, 1)(super().forward(x))  # <-


fit(Net(3, 3))
# --- innocent twin ---
fit(nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1)))
