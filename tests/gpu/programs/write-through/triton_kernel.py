"""A kernel halves its caller's image. Its twin fills a new one."""

import torch
import triton
import triton.language as tl


@triton.jit
def halve(source, target, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, tl.load(source + offsets, offsets < n) / 2, offsets < n)


# --- faulty ---
def dimmed(values):
    halved = values.contiguous()
    halve[(1,)](values, halved, 256, BLOCK=256)  # <-
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)


# --- innocent twin ---
def dimmed(values):
    halved = torch.empty_like(values)
    halve[(1,)](values, halved, 256, BLOCK=256)
    return halved.mean()


image = torch.ones(256, device="cuda")
brightness = dimmed(image)
print("symptom:", image.mean().item() != 1)
