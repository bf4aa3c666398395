"""`flatten` always copies in NumPy. `ravel` does not need to here."""

import numpy as np

image = np.zeros((3, 3))
# --- faulty ---
image.flatten()[::4] = 1  # <-
print("symptom:", image.trace() == 0)
# --- innocent twin ---
image.ravel()[::4] = 1
print("symptom:", image.trace() == 0)
