"""CuPy centres its caller's tensor. Its twin centres a copy."""

import cupy as cp
import torch


def spread(image, convert):
    pixels = convert(image)
    pixels -= pixels.mean()  # <-
    return float(abs(pixels).max())


image = torch.ones(256, device="cuda")

# --- faulty ---
level = spread(image, cp.asarray)
print("symptom:", image.mean().item() != 1)

# --- innocent twin ---
level = spread(image, cp.array)
print("symptom:", image.mean().item() != 1)
