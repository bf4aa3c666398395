"""The best solution is the working array. Its twin builds a new candidate each time."""

import numpy as np

rng = np.random.default_rng(0)
current, best_cost = np.zeros(4), 1e9
# --- faulty ---
for _ in range(400):
    current += rng.normal(size=4)
    cost = np.abs(current - 1).sum()
    if cost < best_cost:
        best, best_cost = current, cost  # <-
print("symptom:", np.abs(best - 1).sum() != best_cost)
# --- innocent twin ---
for _ in range(400):
    current = current + rng.normal(size=4)
    cost = np.abs(current - 1).sum()
    if cost < best_cost:
        best, best_cost = current, cost
print("symptom:", np.abs(best - 1).sum() != best_cost)
