"""Saving a slice saves its whole storage. NumPy pickles only the slice."""

import io
import pickle

import numpy as np
import torch

# --- faulty ---
table, file = torch.ones(1000, 100), io.BytesIO()
torch.save(table[:2], file)  # <-
print("symptom:", file.tell() > 100_000)
# --- innocent twin ---
table, file = np.ones((1000, 100)), io.BytesIO()
pickle.dump(table[:2], file)
print("symptom:", file.tell() > 100_000)
