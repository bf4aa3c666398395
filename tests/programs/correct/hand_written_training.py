"""Optimizers and layers written by hand, in NumPy."""

import numpy as np

rng = np.random.default_rng(0)
x, labels = rng.normal(size=(32, 4)), rng.integers(0, 3, 32)
params = {"w": rng.normal(size=(4, 3)), "b": np.zeros(3)}
moments = {key: (np.zeros_like(p), np.zeros_like(p)) for key, p in params.items()}


def softmax(z):
    z -= z.max(axis=1, keepdims=True)
    np.exp(z, out=z)
    z /= z.sum(axis=1, keepdims=True)
    return z


def adam(p, g, m, v):
    m *= 0.9
    m += 0.1 * g
    v *= 0.99
    v += 0.01 * g * g
    p -= 0.01 * m / (np.sqrt(v) + 1e-8)


def clip(grads, most):
    norm = np.sqrt(sum((g**2).sum() for g in grads.values()))
    for g in grads.values():
        g *= min(1, most / norm)
    return norm


for step in range(60):
    logits = x @ params["w"] + params["b"]
    probs = softmax(logits)
    loss = -np.log(probs[np.arange(32), labels]).mean()
    delta = probs
    delta[np.arange(32), labels] -= 1
    delta /= 32
    grads = {"w": x.T @ delta, "b": delta.sum(0)}
    clip(grads, 0.1)
    for key in params:
        adam(params[key], grads[key], *moments[key])
print(loss, moments["w"][0].sum())
