"""A number is taken out of the graph, subtracted and added again, which changes no gradient."""

import torch

scores = torch.randn(5, requires_grad=True)
shift = scores.max().item()
loss = (scores - shift).exp().sum().log() + shift
loss.backward()
assert torch.allclose(scores.grad, scores.softmax(0))
