"""Late in the run a cached table is scaled in place."""

import functools

import numpy as np


@functools.cache
def window(n):
    return np.hanning(n)


# --- faulty ---
sums = set()
for step in range(8000):
    w = window(8)
    if step > 7000:
        w *= 0.999  # <-
    sums.add(w.sum())
print("symptom:", len(sums) > 2)
# --- innocent twin ---
sums = set()
for step in range(8000):
    w = window(8)
    if step > 7000:
        w = w * 0.999
    sums.add(w.sum())
print("symptom:", len(sums) > 2)
