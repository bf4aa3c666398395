"""Every client's result is the one model's state. Its twin has a model for each."""

import torch
from torch import nn


def local_update(model, value):
    nn.init.constant_(model.weight, value)
    return model.state_dict()


def run(models):
    updates = []
    for value, model in enumerate(models):
        updates.append(local_update(model, value))  # <-
    mean = torch.stack([update["weight"] for update in updates]).mean()
    print("symptom:", mean.item() != 1)


# --- faulty ---
run([nn.Linear(2, 2)] * 3)
# --- innocent twin ---
run([nn.Linear(2, 2) for _ in range(3)])
