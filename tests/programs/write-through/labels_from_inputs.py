"""Masking the labels masks the inputs too. Its twin masks a view in order to mask the whole."""

import torch

tokens = torch.randint(1, 9, (4, 6))
tokens[:, -2:] = 0
# --- faulty ---
labels = tokens
labels[labels == 0] = -100  # <-
targets = labels.clamp(min=0)
print("symptom:", tokens.min().item() < 0)
# --- innocent twin ---
tail = tokens[:, -2:]
tail[tail == 0] = 9
print("symptom:", tokens.min().item() == 0)
