"""One column is shuffled for a test, and stays so. Its twin shuffles an order of its own."""

import numpy as np

rng = np.random.default_rng(0)
features = rng.normal(size=(40, 3))
targets = features.sum(1)


# --- faulty ---
def error_without(data, column):
    rng.shuffle(data[:, column])  # <-
    return np.abs(data.sum(1) - targets).mean()


errors = [error_without(features, column) for column in range(3)]
print("symptom:", not np.allclose(features.sum(1), targets))


# --- innocent twin ---
def batches(order):
    rng.shuffle(order)
    return [features[order[i : i + 8]] for i in range(0, 40, 8)]


order = np.arange(40)
totals = [sum(batch.sum() for batch in batches(order)) for _ in range(3)]
print("symptom:", not np.allclose(totals, totals[0]))
