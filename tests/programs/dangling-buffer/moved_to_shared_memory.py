"""`share_memory_` moves a tensor from under its NumPy view. Its twin moves it first."""

import torch

weights = torch.ones(1000)
# --- faulty ---
view = weights.numpy()
weights.share_memory_()  # <-
view.sum()
print("symptom:", view.ctypes.data != weights.data_ptr())
# --- innocent twin ---
weights.share_memory_()
view = weights.numpy()
view.sum()
print("symptom:", view.ctypes.data != weights.data_ptr())
