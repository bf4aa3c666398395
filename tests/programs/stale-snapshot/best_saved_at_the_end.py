"""The best state is written to disk only after training. Its twin keeps a deep copy."""

import io

import torch
from torch import nn

model, best_accuracy, file = nn.Linear(2, 1), 0, io.BytesIO()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
# --- faulty ---
for accuracy in (0.5, 0.9, 0.7, 0.6):
    optimizer.zero_grad()
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    improved = accuracy > best_accuracy
    if improved:
        best_accuracy = accuracy
        best = {"model": model.state_dict(), "accuracy": accuracy}  # <-
torch.save(best, file)
file.seek(0)
print("symptom:", torch.load(file)["model"]["bias"].item() == model.bias.item())
# --- innocent twin ---
latest = {"model": model.state_dict()}
for _ in range(4):
    optimizer.zero_grad()
    model(torch.ones(2)).sum().backward()
    optimizer.step()
torch.save(latest, file)
file.seek(0)
print("symptom:", torch.load(file)["model"]["bias"].item() != model.bias.item())
