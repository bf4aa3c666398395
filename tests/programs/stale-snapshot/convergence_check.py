"""The previous iterate is the current one. Its twin rebinds instead of writing."""

import torch

x = torch.full((5,), 8.0)
# --- faulty ---
for steps in range(100):
    previous = x  # <-
    x *= 0.5
    if (x - previous).norm() < 1e-3:
        break
print("symptom:", steps == 0)
# --- innocent twin ---
for steps in range(100):
    previous = x
    x = x * 0.5
    if (x - previous).norm() < 1e-3:
        break
print("symptom:", steps == 0)
