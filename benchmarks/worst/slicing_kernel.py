"""Gaussian elimination and a stencil, on slices of a few elements."""

import time

import numpy as np


def eliminate(a):
    for k in range(len(a) - 1):
        for i in range(k + 1, len(a)):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]


def smooth(u, new):
    for i in range(1, len(u) - 1):
        row = u[i]
        new[i, 1:-1] = row[:-2] + row[2:]
        new[i, 0] = row[0]


rng = np.random.default_rng(0)
start = time.process_time()
for _ in range(2500):
    matrix = rng.random((12, 12)) + 12 * np.eye(12)
    eliminate(matrix)
    for _ in range(6):
        smooth(matrix, np.empty((12, 12)))
print(time.process_time() - start)
