"""A module's running mean is updated with its graph attached."""

import torch
from torch import nn


class Centre(nn.Module):
    def __init__(self, track):
        super().__init__()
        self.track, self.mean = track, torch.zeros(2)

    def forward(self, x):
        self.mean = 0.9 * self.mean + 0.1 * self.track(x.mean(0))  # <-
        return x - x.mean(0)


def run(centre):
    model = nn.Sequential(nn.Linear(2, 2), centre)
    for _ in range(30):
        model(torch.randn(4, 2)).pow(2).sum().backward()
    print("symptom:", centre.mean.requires_grad)


# --- faulty ---
run(Centre(torch.abs))
# --- innocent twin ---
run(Centre(torch.detach))
