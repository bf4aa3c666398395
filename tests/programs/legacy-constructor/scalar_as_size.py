"""A count is taken for a value. Its twin fills what it allocates."""

import torch

torch.use_deterministic_algorithms(True)  # uninitialised memory then holds NaN


# --- faulty ---
def weighted(count):
    weight = torch.Tensor(count)  # <-
    return weight * 2


print("symptom:", weighted(3).isnan().any().item())
# --- innocent twin ---
weight = torch.Tensor(3)
for i in range(3):
    weight[i] = i
print("symptom:", (weight * 2).isnan().any().item())
