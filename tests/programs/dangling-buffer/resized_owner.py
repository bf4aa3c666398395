"""An array is resized past NumPy's own check. Its twin has dropped the view."""

import numpy as np
import torch

store = np.ones(16)
# --- faulty ---
head = torch.from_numpy(store)
store.resize(2_000_000, refcheck=False)  # <-
head.sum()
print("symptom:", head.data_ptr() != store.ctypes.data)
# --- innocent twin ---
total = torch.from_numpy(store).sum()
store.resize(2_000_000, refcheck=False)
head = torch.from_numpy(store)
print("symptom:", head.sum() != total)
