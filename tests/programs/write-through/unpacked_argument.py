"""An argument unpacks into its own arrays, and one of them is scaled."""

import numpy as np


class Factored:
    def __init__(self):
        self.weights = np.full(2, 3.0)
        self.factors = [np.ones((2, 2)), np.eye(2)]

    def __iter__(self):
        yield self.weights
        yield self.factors


matrix = Factored()


# --- faulty ---
def dense(factored):
    weights, (left, right) = factored
    left *= weights  # <-
    return left @ right


print("symptom:", dense(matrix).sum() != dense(matrix).sum())


# --- innocent twin ---
def dense(factored):
    weights, (left, right) = factored
    left = left * weights
    return left @ right


print("symptom:", dense(matrix).sum() != dense(matrix).sum())
