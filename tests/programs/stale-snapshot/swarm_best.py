"""The swarm's best position is a row of the swarm. Its twin stores it into an array of its own."""

import numpy as np

rng = np.random.default_rng(0)
swarm, lowest = rng.normal(size=(6, 2)), np.inf
# --- faulty ---
for _ in range(20):
    costs = (swarm**2).sum(1)
    if costs.min() < lowest:
        lowest = costs.min()
        leader = swarm[costs.argmin()]  # <-
    swarm += rng.normal(size=swarm.shape)
print("symptom:", (leader**2).sum() != lowest)
# --- innocent twin ---
leader = np.zeros(2)
for _ in range(20):
    costs = (swarm**2).sum(1)
    if costs.min() < lowest:
        lowest = costs.min()
        leader[:] = swarm[costs.argmin()]
    swarm += rng.normal(size=swarm.shape)
print("symptom:", (leader**2).sum() != lowest)
