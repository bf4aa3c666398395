"""An average is accumulated in the first client's weights. Its twin starts from zeros."""

import torch

clients = [{"w": torch.full((4,), float(i + 1))} for i in range(3)]


# --- faulty ---
def average(states):
    mean = states[0]
    for key in mean:
        for other in states[1:]:
            mean[key] += other[key]  # <-
        mean[key] /= len(states)
    return mean


merged = average(clients)
drift = (clients[0]["w"] - merged["w"]).abs().sum()
print("symptom:", drift.item() == 0)


# --- innocent twin ---
def average(states):
    mean = {key: torch.zeros_like(value) for key, value in states[0].items()}
    for key in mean:
        for other in states:
            mean[key] += other[key] / len(states)
    return mean


merged = average(clients)
print("symptom:", (clients[0]["w"] - merged["w"]).abs().sum().item() == 0)
