"""An index array gathers, so the second index writes into a copy. A slice does not."""

import torch

scores = torch.zeros(6, 4)
# --- faulty ---
rows = torch.tensor([1, 3])
scores[rows][:, 0] = 1.0  # <-
print("symptom:", scores.sum().item() == 0)
# --- innocent twin ---
scores[1:3][:, 0] = 1.0
print("symptom:", scores.sum().item() == 0)
