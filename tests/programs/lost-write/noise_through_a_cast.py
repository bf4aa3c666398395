"""Noise is added through a bridge that also casts. Without the cast it arrives."""

import numpy as np
import torch

signal = np.zeros(8)


# --- faulty ---
def add_noise_(samples):
    view = torch.as_tensor(samples, dtype=torch.float32)
    view += torch.ones(8)  # <-


add_noise_(signal)
print("symptom:", signal.sum() == 0)


# --- innocent twin ---
def add_noise_(samples):
    view = torch.as_tensor(samples)
    view += torch.ones(8)


add_noise_(signal)
print("symptom:", signal.sum() == 0)
