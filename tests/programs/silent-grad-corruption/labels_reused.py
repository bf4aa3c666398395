"""The label array is refilled before the backward that needs it."""

import numpy as np
import torch
from torch import nn

logits, labels = torch.zeros(2, 3, requires_grad=True), np.array([0, 0])
loss = nn.functional.cross_entropy(logits, torch.from_numpy(labels))
# --- faulty ---
labels.fill(2)  # <-
loss.backward()
print("symptom:", logits.grad[0, 0].item() > 0)
# --- innocent twin ---
loss.backward()
labels.fill(2)
print("symptom:", logits.grad[0, 0].item() > 0)
