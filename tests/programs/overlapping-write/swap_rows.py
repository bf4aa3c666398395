"""A tuple swap of two rows copies one over the other. Swapping numbers is fine."""

import numpy as np

matrix = np.arange(12.0).reshape(3, 4)


# --- faulty ---
def swap(m, i, j):
    m[i], m[j] = m[j], m[i]  # <-


swap(matrix, 0, 2)
print("symptom:", matrix.sum() != 66)
# --- innocent twin ---
matrix[0, 0], matrix[2, 1] = matrix[2, 1], matrix[0, 0]
matrix[[0, 2]] = matrix[[2, 0]]
matrix[1:] = matrix[:-1] + 0 * matrix[1:]
print("symptom:", np.isnan(matrix).any())
