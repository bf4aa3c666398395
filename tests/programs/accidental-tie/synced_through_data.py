"""The periodic copy to a target network gives it the same memory."""

import torch
from torch import nn

online, target = nn.Linear(3, 1), nn.Linear(3, 1)
optimizer = torch.optim.SGD(online.parameters(), lr=0.1)


def train(sync):
    for _ in range(3):
        sync()
        optimizer.zero_grad()
        online(torch.ones(3)).sum().backward()
        optimizer.step()
    print("symptom:", torch.equal(*(net.bias.detach().clone() for net in (online, target))))


# --- faulty ---
def sync():
    for kept, own in zip(target.parameters(), online.parameters(), strict=True):
        kept.data = own.data  # <-


train(sync)
# --- innocent twin ---
train(lambda: target.load_state_dict(online.state_dict()))
