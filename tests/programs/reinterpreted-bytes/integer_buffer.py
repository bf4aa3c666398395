"""`asarray` reads integers as floats. Its twin names the dtype."""

import array

import torch

labels = array.array("i", [1, 2, 3, 4])
# --- faulty ---
tensor = torch.asarray(labels)  # <-
print("symptom:", tensor[0].item() != 1)
# --- innocent twin ---
tensor = torch.asarray(labels, dtype=torch.int32)
print("symptom:", tensor[0].item() != 1)
