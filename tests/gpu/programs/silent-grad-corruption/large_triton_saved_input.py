"""A preview's kernel halves saved activations."""

import torch
import triton
import triton.language as tl


@triton.jit
def halve(pointer, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(pointer + offsets, tl.load(pointer + offsets, offsets < n) / 2, offsets < n)


# --- faulty ---
def preview(activations):
    dimmed = activations.detach()
    halve[(triton.cdiv(dimmed.numel(), 256),)](dimmed, dimmed.numel(), BLOCK=256)  # <-
    return dimmed.mean()


torch.manual_seed(0)
weight = torch.randn(4096, device="cuda", requires_grad=True)
activations = weight.exp()
loss = activations.sum()
brightness = preview(activations)
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))


# --- innocent twin ---
def preview(activations):
    dimmed = activations.detach().clone()
    halve[(triton.cdiv(dimmed.numel(), 256),)](dimmed, dimmed.numel(), BLOCK=256)
    return dimmed.mean()


torch.manual_seed(0)
weight = torch.randn(4096, device="cuda", requires_grad=True)
activations = weight.exp()
loss = activations.sum()
brightness = preview(activations)
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))
