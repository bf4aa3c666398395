"""Two runs start from one array, which the first has trained. Its twin trains one run twice."""

import numpy as np

start, data = np.ones(3), np.random.default_rng(0).normal(size=(20, 3))


# --- faulty ---
def descend(initial, rate):
    w = initial
    for _ in range(30):
        w -= rate * (data.T @ (data @ w)) / 20  # <-
    return w


first = np.linalg.norm(descend(start, 0.1))
second = np.linalg.norm(descend(start, 0.1))
print("symptom:", first != second)


# --- innocent twin ---
def descend(w, rate):
    for _ in range(30):
        w -= rate * (data.T @ (data @ w)) / 20


for rate in (0.1, 0.01):
    descend(start, rate)
print("symptom:", np.linalg.norm(start) > 1)
