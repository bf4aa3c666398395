"""Stencils, double buffers, ghost cells and particles, all updated in place."""

import numpy as np


def walls(u):
    u[0], u[-1] = u[1], u[-2]
    u[:, 0] = 0


def relax(u, out):
    out[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    return np.abs(out - u).max()


old, new, frames = np.random.default_rng(0).random((8, 8)), np.zeros((8, 8)), []
for step in range(50):
    change = relax(old, new)
    walls(new)
    old, new = new, old
    frames.append(old.copy())


def advance(position, velocity, dt):
    velocity *= 0.99
    velocity += -position * dt
    position += velocity * dt
    outside = np.abs(position) > 1
    velocity[outside] *= -1
    return 0.5 * (velocity**2).sum()


state = np.random.default_rng(1).normal(size=(2, 10, 2))
position, velocity = state
energies = [advance(position, velocity, 0.1) for _ in range(50)]


def eliminate(a):
    for k in range(len(a) - 1):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        a[[k, pivot]] = a[[pivot, k]]
        row = a[k]
        row /= row[k]
        a[k + 1 :] -= np.outer(a[k + 1 :, k], row)
    return a


matrix = np.random.default_rng(2).random((5, 5))
print(np.mean(frames), state.sum(), eliminate(matrix.copy()).trace(), matrix.trace(), energies[-1])
