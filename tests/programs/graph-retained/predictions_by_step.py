"""Predictions are kept in a dict during training. Its twin unrolls a recurrence."""

import torch
from torch import nn

model, kept = nn.Linear(3, 3), {}
# --- faulty ---
for step in range(30):
    prediction = model(torch.randn(4, 3))
    prediction.sum().backward()
    kept[step] = prediction  # <-
print("symptom:", kept[0].grad_fn is not None)
# --- innocent twin ---
for _ in range(6):
    state, loss = torch.ones(3), 0
    for step in range(20):
        state = model(state).tanh()
        loss += state.sum()
    loss.backward()
print("symptom:", model.weight.grad is None)
