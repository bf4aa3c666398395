"""A deque with no `maxlen` holds every loss. Its twins hold the latest few."""

from collections import deque

import torch
from torch import nn

model = nn.Linear(2, 1)
# --- faulty ---
recent = deque()
for _ in range(40):
    loss = model(torch.ones(2)).sum()
    loss.backward()
    recent.append(loss)  # <-
print("symptom:", sum(kept.requires_grad for kept in recent) > 10)
# --- innocent twin ---
recent, window = deque(maxlen=10), deque()
for _ in range(40):
    loss = model(torch.ones(2)).sum()
    loss.backward()
    recent.append(loss)
    window.append(loss)
    if len(window) > 10:
        window.popleft()
print("symptom:", max(len(recent), len(window)) > 10)
