"""A history of metrics holds tensors. Its twin keeps log-probabilities for one update."""

import torch
from torch import nn

policy, history = nn.Linear(2, 2), {"loss": []}
# --- faulty ---
for _ in range(20):
    loss = policy(torch.ones(2)).sum()
    loss.backward()
    history["loss"] += [loss]  # <-
print("symptom:", history["loss"][0].requires_grad)
# --- innocent twin ---
for _ in range(8):
    for _ in range(25):
        history["loss"].append(policy(torch.ones(2)).log_softmax(0)[0])
    torch.stack(history["loss"]).sum().backward()
    history["loss"].clear()
print("symptom:", policy.weight.grad is None)
