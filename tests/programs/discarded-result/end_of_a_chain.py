import torch

# --- faulty ---
average = torch.zeros(3)
for _ in range(3):
    average.mul_(0.9).add(torch.ones(3), alpha=0.1)  # <-
print("symptom:", not average.any().item())

# --- innocent twin ---
average = torch.zeros(3)
for _ in range(3):
    average.mul_(0.9).add_(torch.ones(3), alpha=0.1)
print("symptom:", not average.any().item())
