"""A helper that works in place is given a masked selection. Its twin gives it a slice."""

import torch

rows = torch.ones(4, 2)


def halve(x):
    x *= 0.5  # <-


# --- faulty ---
halve(rows[torch.tensor([True, False, True, False])])
print("symptom:", rows.sum().item() == 8)
# --- innocent twin ---
halve(rows[::2])
print("symptom:", rows.sum().item() == 8)
