"""Every class's counts are one array. Its twin makes one for each."""

import numpy as np


def tally(counts):
    for label, column in ((0, 1), (1, 2), (0, 0)):
        counts[label][column] += 1  # <-
    print("symptom:", counts[2].sum() > 0)


# --- faulty ---
tally(dict.fromkeys(range(3), np.zeros(3)))
# --- innocent twin ---
tally({label: np.zeros(3) for label in range(3)})
