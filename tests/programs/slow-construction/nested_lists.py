"""Large nested lists, in a helper. Its twin converts a short list."""

import torch


def collate(rows):
    return torch.FloatTensor(rows)  # <-


# --- faulty ---
for _ in range(20):
    collate([[0.5] * 10 for _ in range(1000)])
# --- innocent twin ---
for _ in range(20):
    collate([[0.5, 1.5]])
