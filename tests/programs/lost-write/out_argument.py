"""`out=` is given a gathered copy. Its twin stores the result by index."""

import numpy as np

values, chosen = np.ones(6), np.array([1, 3])
# --- faulty ---
np.multiply(values[chosen], 5, out=values[chosen])  # <-
print("symptom:", values.sum() == 6)
# --- innocent twin ---
part = values[chosen]
part *= 5
values[chosen] = part
print("symptom:", values.sum() == 6)
