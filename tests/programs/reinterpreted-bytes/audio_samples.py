"""`asarray` with a dtype reinterprets 16-bit samples. `tensor` converts them."""

import array

import torch

samples = array.array("h", [100, 200, 300, 400])
# --- faulty ---
wave = torch.asarray(samples, dtype=torch.float32)  # <-
print("symptom:", wave.tolist() != [100, 200, 300, 400])
# --- innocent twin ---
wave = torch.tensor(samples, dtype=torch.float32)
print("symptom:", wave.tolist() != [100, 200, 300, 400])
