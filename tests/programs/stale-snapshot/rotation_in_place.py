"""A rotation reads a column that it has just overwritten. Its twin reads both first."""

import numpy as np

points = np.array([[1.0, 0.0], [0.0, 2.0]])
# --- faulty ---
x, y = points[:, 0], points[:, 1]
points[:, 0] = -y  # <-
points[:, 1] = x
print("symptom:", points[0, 1] != 1)
# --- innocent twin ---
x, y = points[:, 0], points[:, 1]
points[:] = np.stack([-y, x], axis=1)
print("symptom:", points[0, 1] != 1)
