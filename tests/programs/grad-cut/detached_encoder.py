"""The only way to an optimizer's parameters is through `detach`. Its twin has its own loss."""

import numpy as np
import torch
from torch import nn

encoder, head, x = nn.Linear(3, 3), nn.Linear(3, 1), torch.ones(2, 3)
optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.01)
# --- faulty ---
for _ in range(4):
    optimizer.zero_grad()
    smoothed = np.tanh(encoder(x).detach().cpu().numpy())  # <-
    head(torch.from_numpy(smoothed)).sum().backward()
    optimizer.step()
print("symptom:", encoder.weight.grad is None)
# --- innocent twin ---
for _ in range(4):
    optimizer.zero_grad()
    code = encoder(x)
    probe = head(torch.from_numpy(code.detach().numpy())).sum()
    (code.pow(2).sum() + probe).backward()
    optimizer.step()
print("symptom:", encoder.weight.grad is None)
