"""A shuffle is applied to a masked selection."""

import numpy as np

rng, values = np.random.default_rng(0), np.arange(20)
# --- faulty ---
rng.shuffle(values[values > 5])  # <-
print("symptom:", (np.diff(values) == 1).all())
# --- innocent twin ---
rng.shuffle(values[6:])
print("symptom:", (np.diff(values) == 1).all())
