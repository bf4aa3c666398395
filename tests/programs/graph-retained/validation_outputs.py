"""Evaluation without `no_grad` keeps every batch's graph. With it there is none."""

import torch
from torch import nn

model, outputs = nn.Sequential(nn.Linear(8, 8), nn.Tanh()), []


def evaluate():
    for _ in range(40):
        outputs.append(model(torch.ones(4, 8)))  # <-
    accuracy = (torch.cat(outputs).argmax(1) == 0).float().mean()
    print("symptom:", outputs[0].grad_fn is not None)


# --- faulty ---
evaluate()
# --- innocent twin ---
with torch.no_grad():
    evaluate()
