"""`nan_to_num(copy=False)` erases the gaps that are counted later."""

import numpy as np

readings = np.array([1.0, np.nan, 3.0])
# --- faulty ---
filled = np.nan_to_num(readings, copy=False)  # <-
smooth = np.convolve(filled, [0.5, 0.5])
print("symptom:", np.isnan(readings).sum() == 0)
# --- innocent twin ---
readings = np.nan_to_num(readings, copy=False)
smooth = np.convolve(readings, [0.5, 0.5])
print("symptom:", np.isnan(smooth).sum() != 0)
