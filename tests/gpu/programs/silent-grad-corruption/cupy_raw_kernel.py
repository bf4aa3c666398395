"""A kernel halves what autograd has saved. Its twin only reads that."""

import cupy as cp
import torch

CODE = """extern "C" __global__ void halve(const float* source, float* target) {
    target[threadIdx.x] = source[threadIdx.x] / 2;
}"""
halve = cp.RawKernel(CODE, "halve")


weight = torch.ones(256, device="cuda", requires_grad=True)
activations = weight.exp()
loss, values = activations.sum(), activations.detach()

# --- faulty ---
halved = values
halve((1,), (256,), (cp.asarray(values), cp.asarray(halved)))  # <-
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))

# --- innocent twin ---
halved = torch.empty_like(values)
halve((1,), (256,), (cp.asarray(values), cp.asarray(halved)))
loss.backward()
print("symptom:", not torch.allclose(weight.grad, weight.detach().exp()))
