"""A small library with one bug."""

import numpy as np


def loudness(samples):
    centred = np.asarray(samples, dtype=np.float64)
    centred -= centred.mean()
    return np.sqrt(np.mean(centred**2))
