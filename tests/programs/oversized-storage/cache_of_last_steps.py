"""A cache keeps the last step of each sequence. Its twin keeps their means."""

import torch

cache = {}


def encode():
    return torch.ones(400, 128)


# --- faulty ---
for key in range(6):
    cache[key] = encode()[-1]  # <-
print("symptom:", cache[0].untyped_storage().nbytes() > 512)
# --- innocent twin ---
for key in range(6):
    cache[key] = encode().mean(0)
print("symptom:", cache[0].untyped_storage().nbytes() > 512)
