"""A Series made without a copy is clipped, and its array with it."""

import numpy as np
import pandas as pd

raw = np.array([1.0, 50.0, 3.0])


def capped(series):
    series[series > 10] = 10  # <-
    return (series * 2).sum()


# --- faulty ---
total = capped(pd.Series(raw, copy=False))
print("symptom:", raw.max() != 50)
# --- innocent twin ---
total = capped(pd.Series(raw))
print("symptom:", raw.max() != 50)
