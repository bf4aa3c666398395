"""torch does not check strided overlap. Two columns do not overlap at all."""

import torch

history = torch.arange(12.0).reshape(4, 3)
# --- faulty ---
history[1:, :2] = history[:-1, :2]  # <-
print("symptom:", history[3, 0].item() != 6)
# --- innocent twin ---
history[:, 0] = history[:, 1]
print("symptom:", history[3, 0].item() != 10)
