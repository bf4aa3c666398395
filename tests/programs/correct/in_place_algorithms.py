"""Textbook algorithms that work in the array they are given, and also return something."""

import numpy as np
import torch

rng = np.random.default_rng(0)


def partition(items, low, high):
    """Works in place."""
    pivot, edge = items[high], low
    for i in range(low, high):
        if items[i] < pivot:
            items[edge], items[i] = items[i], items[edge]
            edge += 1
    items[edge], items[high] = items[high], items[edge]
    return edge


def quicksort(items, low, high):
    if low < high:
        middle = partition(items, low, high)
        quicksort(items, low, middle - 1)
        quicksort(items, middle + 1, high)
    return items


items = rng.random(40)
items = quicksort(items, 0, 39)
assert (np.diff(items) >= 0).all()


def root(parents, i):
    """Works in place."""
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


parents = np.arange(300)
for one, other in rng.integers(0, 300, (600, 2)):
    parents[root(parents, one)] = root(parents, other)
print(np.unique(parents).size)


def component(edges, node, seen):
    seen[node] = True
    found = [np.array([node])]
    for other in np.flatnonzero(edges[node]):
        if not seen[other]:
            found.append(component(edges, other, seen))
    return np.concatenate(found)


edges = np.eye(6, k=2, dtype=bool) | np.eye(6, k=-2, dtype=bool)
seen = np.zeros(6, bool)
assert len([component(edges, node, seen) for node in range(6) if not seen[node]]) == 2


def sweep(matrix, target, x):
    """Works in place."""
    for i in range(len(x)):
        x[i] += (target[i] - matrix[i] @ x) / matrix[i, i]
    return target - matrix @ x


matrix, target, x = np.eye(4) * 4 + 1, np.ones(4), rng.random(4)
while np.linalg.norm(sweep(matrix, target, x)) > 1e-9:
    pass
assert np.allclose(matrix @ x, target)


def numerical_gradient(f, x):
    gradient = np.zeros_like(x)
    for where in np.ndindex(x.shape):
        old = x[where]
        x[where] = old + 1e-5
        above = f(x)
        x[where] = old - 1e-5
        gradient[where] = (above - f(x)) / 2e-5
        x[where] = old
    return gradient


weights = rng.random((5, 6))
assert np.allclose(numerical_gradient(lambda w: (w**2).sum(), weights), 2 * weights)


def draw_box(image, corner):
    image[corner : corner + 2, corner : corner + 2] = 1
    return image


image = rng.random((9, 9))
for corner in range(3):
    draw_box(image, corner)
print(image.mean())


def reinforce(scores, arm):
    """Works in place."""
    scores[arm] = 0.9 * scores[arm] + 0.1
    return scores.softmax(0)


scores = torch.rand(5)
odds = scores.softmax(0)
for _ in range(100):
    odds = reinforce(scores, torch.multinomial(odds, 1)[0])
print(scores.sum())
