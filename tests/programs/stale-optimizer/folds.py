"""Each fold makes a new model, and keeps the first fold's optimizer."""

import torch
from torch import nn

model = nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def fit(model, optimizer):
    start = model.bias.item()
    for _ in range(200):
        optimizer.zero_grad()
        model(torch.ones(2)).pow(2).sum().backward()
        optimizer.step()  # <-
    return model.bias.item() == start


# --- faulty ---
print("symptom:", any([fit(model, optimizer), fit(nn.Linear(2, 1), optimizer)]))
# --- innocent twin ---
other = nn.Linear(2, 1)
print("symptom:", any([fit(model, optimizer), fit(other, torch.optim.SGD(other.parameters()))]))
