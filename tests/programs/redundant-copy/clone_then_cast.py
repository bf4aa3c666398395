"""A clone is cast at once. Its twin clones where the cast is free."""

import torch

features = torch.ones(500, 500)


# --- faulty ---
def widened(x):
    return x.clone().double()  # <-


for _ in range(10):
    widened(features)


# --- innocent twin ---
def own(x):
    return x.float().clone()


for _ in range(10):
    own(features)
