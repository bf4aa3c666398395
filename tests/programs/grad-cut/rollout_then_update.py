import torch
from torch import nn

torch.manual_seed(0)
layers = nn.ModuleList([nn.Linear(3, 4), nn.Linear(4, 1)])
scale = nn.Parameter(torch.ones(1))
optimizer = torch.optim.SGD([*layers.parameters(), scale], lr=0.1)
states = torch.randn(8, 3)


def through(x):
    for layer in layers:
        x = layer(x)
    return x


def train(value):
    with torch.no_grad():
        returns = through(states) + 1
    for _ in range(3):
        optimizer.zero_grad()
        (scale * returns - scale * value(states)).square().mean().backward()
        optimizer.step()
    print("symptom:", layers[0].weight.grad is None)


# --- faulty ---
def value(x):
    return through(x).detach()  # <-


train(value)


# --- innocent twin ---
def value(x):
    return through(x)


train(value)
