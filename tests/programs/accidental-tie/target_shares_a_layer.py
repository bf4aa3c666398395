"""Both networks are built around one encoder. In the twin that is frozen."""

import torch
from torch import nn

encoder = nn.Linear(3, 3)


def train():
    online, target = (nn.Sequential(encoder, nn.Linear(3, 1)) for _ in range(2))
    target.load_state_dict(online.state_dict())  # <-
    optimizer = torch.optim.SGD(online.parameters(), lr=0.1)
    before = target(torch.ones(3)).item()
    online(torch.ones(3)).sum().backward()
    optimizer.step()
    print("symptom:", target(torch.ones(3)).item() != before)


# --- faulty ---
train()
# --- innocent twin ---
encoder.requires_grad_(False)
train()
