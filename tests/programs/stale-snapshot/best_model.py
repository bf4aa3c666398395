import copy

import torch
from torch import nn

# --- faulty ---
net, record = nn.Linear(2, 1), float("inf")
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for held_out_loss in (3.0, 1.0, 2.0, 4.0):
    optimizer.zero_grad()
    net(torch.ones(2)).sum().backward()
    optimizer.step()
    if held_out_loss < record:
        record = held_out_loss
        winner = net  # <-
print("symptom:", winner.state_dict()["bias"].item() == net.bias.item())

# --- innocent twin ---
net, record = nn.Linear(2, 1), float("inf")
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for held_out_loss in (3.0, 1.0, 2.0, 4.0):
    optimizer.zero_grad()
    net(torch.ones(2)).sum().backward()
    optimizer.step()
    if held_out_loss < record:
        record = held_out_loss
        winner = copy.deepcopy(net)
print("symptom:", winner.state_dict()["bias"].item() == net.bias.item())
