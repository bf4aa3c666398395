"""A kernel halves what autograd has saved. Its twin only reads that."""

import torch
from numba import cuda


@cuda.jit
def halve(source, target):
    i = cuda.grid(1)
    if i < source.size:
        target[i] = source[i] / 2


weight = torch.ones(256, device="cuda", requires_grad=True)
activations = weight.exp()
loss, values = activations.sum(), activations.detach()

# --- faulty ---
halved = values
halve[128, 32](cuda.as_cuda_array(values), cuda.as_cuda_array(halved))  # <-
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))

# --- innocent twin ---
halved = torch.empty_like(values)
halve[128, 32](cuda.as_cuda_array(values), cuda.as_cuda_array(halved))
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))
