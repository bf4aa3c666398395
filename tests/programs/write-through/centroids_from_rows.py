"""Centroids start as a slice of the data, and are then updated. An index array copies."""

import numpy as np

points = np.random.default_rng(0).normal(size=(60, 2))
total = points.sum()


def cluster(centres):
    for _ in range(4):
        nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
        for k in range(3):
            centres[k] = points[nearest == k].mean(0)  # <-
    return centres


# --- faulty ---
cluster(points[:3])
print("symptom:", points.sum() != total)
# --- innocent twin ---
cluster(points[[0, 1, 2]])
print("symptom:", points.sum() != total)
