"""Solvers that reuse their work arrays, and tables filled through views."""

import numpy as np


def conjugate_gradient(a, b):
    x, r = np.zeros_like(b), b.copy()
    p, history = r.copy(), []
    for _ in range(6):
        step = (r @ r) / (p @ a @ p)
        x += step * p
        before = r @ r
        r -= step * (a @ p)
        p *= (r @ r) / before
        p += r
        history.append(np.linalg.norm(r))
    return x


def gram_schmidt(vectors):
    basis = np.array(vectors)
    for i, v in enumerate(basis):
        for u in basis[:i]:
            v -= (u @ v) * u
        v /= np.linalg.norm(v)
    return basis


def power_step(a, v):
    v[:] = a @ v
    v /= np.linalg.norm(v)
    return v @ a @ v


def sort_in_place(values):
    for i in range(len(values)):
        j = i + np.argmin(values[i:])
        values[i], values[j] = values[j], values[i]


def confusion(truth, guess, table):
    for t, g in zip(truth, guess, strict=True):
        table[t, g] += 1
    return table.trace() / table.sum()


rng = np.random.default_rng(0)
m = rng.random((8, 8))
a, v, table = m @ m.T + np.eye(8), np.ones(8), np.zeros((3, 3))
values = [power_step(a, v) for _ in range(20)]
scores = [confusion(rng.integers(0, 3, 9), rng.integers(0, 3, 9), table) for _ in range(5)]
sort_in_place(v)
diagonal = a.ravel()[::9]
diagonal += 1
print(conjugate_gradient(a, v), gram_schmidt(m)[0] @ m[1], values[-1], table, a.trace())
