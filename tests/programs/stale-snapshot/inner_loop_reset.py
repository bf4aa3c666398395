"""A meta-learner restores weights that it never copied. Its twin clones them."""

import torch
from torch import nn

model = nn.Linear(2, 1)


def adapt():
    for _ in range(3):
        model.zero_grad()
        model(torch.ones(2)).sum().backward()
        with torch.no_grad():
            for p in model.parameters():
                p -= 0.1 * p.grad


def run(keep):
    start = model.bias.item()
    saved = [keep(p) for p in model.parameters()]  # <-
    adapt()
    for p, old in zip(model.parameters(), saved, strict=True):
        p.data.copy_(old)
    print("symptom:", model.bias.item() != start)


# --- faulty ---
run(lambda p: p.detach())
# --- innocent twin ---
run(lambda p: p.detach().clone())
