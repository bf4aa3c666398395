"""Each part of a large array is transformed in place once, and a random walk moves its state."""

import numpy as np

rng = np.random.default_rng(0)


def normalised(rows):
    rows -= rows.mean()
    return rows


data = rng.normal(size=(600, 8))
energies = [(normalised(data[i : i + 4]) ** 2).sum() for i in range(0, 600, 4)]


def jiggle(positions):
    positions += rng.normal(size=positions.shape)


walkers, spread = np.zeros((5, 2)), []
for _ in range(40):
    jiggle(walkers)
    spread.append(walkers.std(axis=0))
state = np.ones(4)
for _ in range(5):
    work = state
    work *= 0.5
    state = work
print(sum(energies), np.mean(spread), state * 2)
