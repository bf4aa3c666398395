"""`LongTensor(label)` makes that many arbitrary labels. Its twin puts the label in a list."""

import torch


def target(label):
    return torch.LongTensor(label)  # <-


# --- faulty ---
print("symptom:", len(torch.cat([target(2), target(3)]) + 1) != 2)
# --- innocent twin ---
print("symptom:", len(torch.cat([target([2]), target([3])]) + 1) != 2)
