"""A custom function that works in its input, and a module whose weights are placeholders."""

import torch
from torch import nn


class Shifted(torch.autograd.Function):
    @staticmethod
    def forward(context, scores):
        scores -= scores.max()
        return scores.exp()

    @staticmethod
    def backward(context, gradient):
        return gradient


class Stateless(nn.Module):
    def __init__(self):
        super().__init__()
        self._parameters["weight"] = object()
        self._buffers["mean"] = object()

    def forward(self, x, weight):
        scores = x * weight
        return Shifted.apply(scores)


layer = Stateless()
weight = torch.ones(3, requires_grad=True)
layer(torch.arange(3.0), weight).sum().backward()
