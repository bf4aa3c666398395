"""A selection is edited and only its size is printed. Its twin returns the selection."""

import numpy as np

prices = np.array([[1.0, -2.0], [3.0, 4.0], [5.0, -6.0]])


# --- faulty ---
def repair(table):
    bad = table[table[:, 1] < 0]
    bad[:, 1] = 0  # <-
    return len(bad)


repair(prices)
print("symptom:", prices.min() < 0)


# --- innocent twin ---
def repaired(table):
    bad = table[table[:, 1] < 0]
    bad[:, 1] = 0
    return bad


print("symptom:", repaired(prices).min() < 0)
