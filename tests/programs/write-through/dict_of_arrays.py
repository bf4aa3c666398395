"""A shallow copy of a dict still shares its arrays. Its twin updates the dict on purpose."""

import numpy as np

weights = {"w": np.ones(6), "b": np.ones(2)}


# --- faulty ---
def decayed(params):
    result = params.copy()
    for key in result:
        result[key] *= 0.5  # <-
    return result


small = decayed(weights)
gap = np.abs(small["w"] - weights["w"]).sum()
print("symptom:", gap == 0)


# --- innocent twin ---
def descend(params, grads):
    for key in params:
        params[key] -= 0.1 * grads[key]


for _ in range(5):
    descend(weights, {key: 2 * value for key, value in weights.items()})
print("symptom:", np.abs(weights["w"]).sum() == 6)
