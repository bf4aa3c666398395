"""NumPy converts a tensor that requires grad, inside a call of its own."""

import numpy as np
import torch

losses = [torch.ones((), requires_grad=True) * i for i in range(3)]
# --- faulty ---
mean = np.mean(losses)  # <-
print("symptom:", mean != 1)
# --- innocent twin ---
mean = np.mean([loss.item() for loss in losses])
print("symptom:", mean != 1)
