"""A column's array is read-only, and a tensor over it is not."""

import pandas as pd
import torch

table = pd.DataFrame({"x": [1.0, 3.0]})


def standardise(t):
    t -= t.mean()  # <-
    return t


# --- faulty ---
z = standardise(torch.from_numpy(table["x"].to_numpy()))
print("symptom:", table["x"][0] != 1)
# --- innocent twin ---
z = standardise(torch.tensor(table["x"].to_numpy())) * 2
print("symptom:", table["x"][0] != 1)
