"""A default is made once, so every call that leaves it out goes on from the last one's sum."""

import numpy as np

rows = np.arange(6.0).reshape(3, 2)


# --- faulty ---
def mean(rows, total=np.zeros(2)):
    for row in rows:
        total += row  # <-
    return total / len(rows)


print("symptom:", (mean(rows) != mean(rows)).any())


# --- innocent twin ---
def mean(rows, total=np.zeros(2)):
    for row in rows:
        total = total + row
    return total / len(rows)


print("symptom:", (mean(rows) != mean(rows)).any())
