"""A kernel halves its caller's image. Its twin fills a new one."""

import torch
from numba import cuda


@cuda.jit
def halve(source, target):
    i = cuda.grid(1)
    if i < source.size:
        target[i] = source[i] / 2


# --- faulty ---
def dimmed(values):
    halved = values.contiguous()
    halve[128, 32](cuda.as_cuda_array(values), cuda.as_cuda_array(halved))  # <-
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)


# --- innocent twin ---
def dimmed(values):
    halved = torch.empty_like(values)
    halve[128, 32](cuda.as_cuda_array(values), cuda.as_cuda_array(halved))
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)
