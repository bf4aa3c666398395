"""An Arrow column is clipped through a tensor, late in the run. Its twin casts first."""

import pyarrow as pa
import torch

column = pa.array([1.0, 50.0, 3.0])
# --- faulty ---
for step in range(5000):
    values = torch.as_tensor(column.to_numpy())
    if step >= 4500:
        values.clamp_(max=10)  # <-
print("symptom:", column[1].as_py() != 50)
# --- innocent twin ---
for step in range(5000):
    values = torch.as_tensor(column.to_numpy()).float()
    if step >= 4500:
        values.clamp_(max=10)
    total = values.sum()
print("symptom:", column[1].as_py() != 50)
