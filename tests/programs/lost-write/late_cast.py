"""A cast is free for thousands of calls, and then copies."""

import torch


def decay(values):
    values.float().mul_(0.5)  # <-


# --- faulty ---
missed = 0
for step in range(6000):
    state = torch.ones(4, dtype=torch.float32 if step < 4000 else torch.float64)
    decay(state)
    missed += state[0].item() == 1
print("symptom:", missed > 0)
# --- innocent twin ---
missed = 0
for step in range(6000):
    state = torch.ones(4)
    decay(state)
    missed += state[0].item() == 1
print("symptom:", missed > 0)
