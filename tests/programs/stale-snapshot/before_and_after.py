"""A function means to report the level from before its own update."""

import numpy as np


# --- faulty ---
def drain():
    level = np.full(3, 8.0)
    before = level  # <-
    level /= 2
    return before.mean(), level.mean()


print("symptom:", drain() != (8, 4))


# --- innocent twin ---
def drain():
    level = np.full(3, 8.0)
    before = level
    level = level / 2
    return before.mean(), level.mean()


print("symptom:", drain() != (8, 4))
