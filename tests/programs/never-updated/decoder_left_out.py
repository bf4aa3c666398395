"""The optimizer is given the encoder alone."""

import torch
from torch import nn


def fit(model, optimizer, watched):
    before = watched.clone()
    for x in torch.randn(5, 4, 3):
        optimizer.zero_grad()
        (model(x) - 1).square().mean().backward()
        optimizer.step()
    print("symptom:", torch.equal(before, watched))


encoder = nn.Linear(3, 2)
decoder = nn.Linear(2, 3)
# --- faulty ---
optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1)  # <-
fit(lambda x: decoder(encoder(x)), optimizer, decoder.weight)
# --- innocent twin ---
optimizer = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()], lr=0.1)
fit(lambda x: decoder(encoder(x)), optimizer, decoder.weight)
