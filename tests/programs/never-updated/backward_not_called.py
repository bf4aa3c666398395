"""The loss is computed, and backward never runs. The twin only plots a schedule."""

import torch
from torch import nn

model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
before = model.weight.clone()
# --- faulty ---
for x in torch.randn(5, 3):
    optimizer.zero_grad()
    loss = model(x).sum()
    optimizer.step()  # <-
print("symptom:", torch.equal(before, model.weight))
# --- innocent twin ---
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)
for _ in range(5):
    optimizer.zero_grad()
    optimizer.step()
    schedule.step()
