"""`random.shuffle` on the rows of a tensor. On a list of rows it is right."""

import random

import torch

random.seed(0)
data = torch.arange(40.0).reshape(20, 2)
# --- faulty ---
random.shuffle(data)  # <-
print("symptom:", len(data.unique()) < 40)
# --- innocent twin ---
rows = list(data)
random.shuffle(rows)
print("symptom:", len(torch.stack(rows).unique()) < 40)
