"""A helper sorts the caller's series. Its twin sorts a copy."""

import numpy as np

series, times = np.array([3.0, 1.0, 2.0, 5.0]), np.arange(4.0)


# --- faulty ---
def middle_half(values):
    values.sort()  # <-
    return values[1:-1].mean()


centre = middle_half(series)
print("symptom:", series @ times != 20)


# --- innocent twin ---
def middle_half(values):
    values = np.sort(values)
    return values[1:-1].mean()


centre = middle_half(series)
print("symptom:", series @ times != 20)
