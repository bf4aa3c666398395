"""A kernel halves what autograd has saved. Its twin only reads that."""

import torch
import triton
import triton.language as tl


@triton.jit
def halve(source, target, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, tl.load(source + offsets, offsets < n) / 2, offsets < n)


weight = torch.ones(256, device="cuda", requires_grad=True)
activations = weight.exp()
loss, values = activations.sum(), activations.detach()

# --- faulty ---
halved = values
halve[(1,)](values, halved, 256, BLOCK=256)  # <-
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))

# --- innocent twin ---
halved = torch.empty_like(values)
halve[(1,)](values, halved, 256, BLOCK=256)
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))
