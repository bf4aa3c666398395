import torch

# --- faulty ---
running, batch = torch.zeros(3), torch.ones(3)
running.mul(0.9).add_(batch, alpha=0.1)  # <-
print("symptom:", running.sum().item() == 0)

# --- innocent twin ---
running, batch = torch.zeros(3), torch.ones(3)
running.mul_(0.9).add_(batch, alpha=0.1)
print("symptom:", running.sum().item() == 0)
