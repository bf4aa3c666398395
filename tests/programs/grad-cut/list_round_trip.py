"""Features pass through Python lists on their way to the head."""

import torch
from torch import nn

encoder, head = nn.Linear(2, 2), nn.Linear(2, 1)


def fit(parameters):
    optimizer = torch.optim.Adam(parameters)
    for _ in range(3):
        rows = []
        for x in torch.ones(4, 2):
            rows.append(encoder(x).tolist())  # <-
        optimizer.zero_grad()
        head(torch.FloatTensor(rows)).sum().backward()
        optimizer.step()
    print("symptom:", any(p.grad is None for p in parameters))


# --- faulty ---
fit([*encoder.parameters(), *head.parameters()])
# --- innocent twin ---
fit(list(head.parameters()))
