"""An environment reuses the array that the policy's input shares. Its twin copies the input."""

import numpy as np
import torch
from torch import nn

policy, observation = nn.Linear(2, 1, bias=False), np.zeros(2, dtype=np.float32)


def episode(as_input):
    scores = []
    for _ in range(4):
        np.add(observation, 1, out=observation)  # <-
        scores.append(policy(as_input(observation)))
    torch.cat(scores).sum().backward()
    print("symptom:", policy.weight.grad[0, 0].item() != 10)


# --- faulty ---
episode(torch.from_numpy)
# --- innocent twin ---
episode(torch.tensor)
