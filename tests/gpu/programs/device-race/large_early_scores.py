"""An evaluation sums its scores before they have arrived."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(*(nn.Linear(4096, 4096) for _ in range(6))).cuda()
batches = [torch.randn(8192, 4096, device="cuda") for _ in range(6)]


# --- faulty ---
@torch.no_grad()
def evaluate():
    totals = []
    for batch in batches:
        scores = model(batch).sum(1).to("cpu", non_blocking=True)
        totals.append(float(scores.numpy().sum()))  # <-
    return totals


totals = evaluate()
with torch.no_grad():
    truth = [float(model(batch).sum(1).cpu().numpy().sum()) for batch in batches]
print("symptom:", totals != truth)


# --- innocent twin ---
@torch.no_grad()
def evaluate():
    totals = []
    for batch in batches:
        scores = model(batch).sum(1).to("cpu")
        totals.append(float(scores.numpy().sum()))
    return totals


totals = evaluate()
with torch.no_grad():
    truth = [float(model(batch).sum(1).cpu().numpy().sum()) for batch in batches]
print("symptom:", totals != truth)
