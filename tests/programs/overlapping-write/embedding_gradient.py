"""A gradient scattered by token id loses repeated tokens. Distinct ids are fine."""

import torch

gradient = torch.zeros(5, 2)


def scatter(ids):
    gradient[ids] += torch.ones(len(ids), 2)  # <-
    print("symptom:", gradient.sum().item() != 2 * len(ids))


# --- faulty ---
scatter(torch.tensor([1, 3, 1]))
# --- innocent twin ---
scatter(torch.tensor([1, 3, 0]))
