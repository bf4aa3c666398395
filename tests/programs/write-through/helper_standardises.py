"""A helper centres the caller's array. Its twin is there to fill a buffer."""

import numpy as np

raw = np.random.default_rng(0).normal(5, 2, (50, 4))


# --- faulty ---
def standardise(x):
    x -= x.mean(axis=0)  # <-
    return x / x.std(axis=0)


scaled = standardise(raw)
covariance = scaled.T @ scaled
print("symptom:", raw.mean() < 1)


# --- innocent twin ---
def fill(buffer, value):
    buffer[:] = value


fill(raw, 3.0)
print("symptom:", raw.mean() < 1)
