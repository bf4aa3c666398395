"""`np.clip` returns its result. With `out=` it writes it."""

import numpy as np

values = np.array([-3.0, 0.5, 4.0])
# --- faulty ---
np.clip(values, 0, 1)  # <-
print("symptom:", values.max() > 1)
# --- innocent twin ---
np.clip(values, 0, 1, out=values)
values.sort()
print("symptom:", values.max() > 1)
