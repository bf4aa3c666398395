"""A kernel halves its caller's image. Its twin fills a new one."""

import cupy as cp
import torch

halve = cp.ElementwiseKernel("T x", "T y", "y = x / 2", "halve")


# --- faulty ---
def dimmed(values):
    halved = values.contiguous()
    halve(cp.asarray(values), cp.asarray(halved))  # <-
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)


# --- innocent twin ---
def dimmed(values):
    halved = torch.empty_like(values)
    halve(cp.asarray(values), cp.asarray(halved))
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)
