"""A pack hook fills a buffer of its own with each tensor that autograd saves."""

import torch


def pack(tensor):
    buffer = torch.zeros(tensor.shape)
    buffer.copy_(tensor.detach())
    return buffer


weight = torch.ones(3, requires_grad=True)
with torch.autograd.graph.saved_tensors_hooks(pack, lambda buffer: buffer):
    loss = weight.exp().square().sum()
loss.backward()
assert torch.allclose(weight.grad, 2 * (2 * weight.detach()).exp())
