"""A kernel halves its caller's image. Its twin fills a new one."""

import cupy as cp
import torch

CODE = """extern "C" __global__ void halve(const float* source, float* target) {
    target[threadIdx.x] = source[threadIdx.x] / 2;
}"""
halve = cp.RawKernel(CODE, "halve")


# --- faulty ---
def dimmed(values):
    halved = values.contiguous()
    halve((1,), (256,), (cp.asarray(values), cp.asarray(halved)))  # <-
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)


# --- innocent twin ---
def dimmed(values):
    halved = torch.empty_like(values)
    halve((1,), (256,), (cp.asarray(values), cp.asarray(halved)))
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)
