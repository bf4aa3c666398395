"""Functions put their own arrays into the caller's container, and finish them in place."""

import numpy as np
import torch


def forward(layers, weights):
    for i, weight in enumerate(weights):
        layers[i + 1] = layers[i] @ weight
        np.maximum(layers[i + 1], 0, out=layers[i + 1])
    return layers[-1] @ weights[0]


def embed(cache, x):
    cache["hidden"] = x * 2
    cache["hidden"].tanh_()
    return cache["hidden"] @ x.T


def extend(trace, x):
    trace.append(x - 2)


def rectified(trace, x):
    extend(trace, x)
    trace[-1].relu_()
    return trace[-1] * x


rng = np.random.default_rng(0)
weights = [rng.normal(size=(4, 4)) for _ in range(2)]
layers = [rng.normal(size=(5, 4)), None, None]
for _ in range(200):
    output = forward(layers, weights)
    gradient = layers[1].T @ output

cache = {"input": torch.ones(2)}
scores = embed(cache, torch.rand(3, 4))
print(scores @ cache["hidden"])

trace = [torch.ones(4) for _ in range(40)]
product = rectified(trace, torch.arange(4.0))
print(trace[-1] - product)
