"""Overlapping windows are scaled in place. Windows that do not overlap may be."""

import torch

signal = torch.ones(12)
# --- faulty ---
windows = signal.unfold(0, 4, 2)
windows *= 2  # <-
print("symptom:", windows.max().item() > 2)
# --- innocent twin ---
windows = signal.unfold(0, 4, 4)
windows *= 2
print("symptom:", windows.max().item() > 2)
