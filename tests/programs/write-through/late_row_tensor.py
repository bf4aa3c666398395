"""In one step of thousands, a tensor that was made of a row is changed in place."""

import numpy as np
import torch

table = np.ones((64, 8))


# --- faulty ---
def sample(number):
    row = torch.from_numpy(table[number % 64])
    if number == 4001:
        row.mul_(2)  # <-
    return row * 3


for number in range(5000):
    sample(number)
print("symptom:", table.sum() != 512)


# --- innocent twin ---
def sample(number):
    row = torch.from_numpy(table[number % 64])
    if number == 4001:
        row = row.mul(2)
    return row * 3


for number in range(5000):
    sample(number)
print("symptom:", table.sum() != 512)
