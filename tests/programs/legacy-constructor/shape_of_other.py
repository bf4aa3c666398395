"""`Tensor(x.shape)` is accumulated into. Its twin is filled by `out=`."""

import torch

torch.use_deterministic_algorithms(True)  # uninitialised memory then holds NaN
x = torch.ones(2, 3)
# --- faulty ---
total = torch.FloatTensor(x.shape)  # <-
total += x
print("symptom:", total.isnan().any().item())
# --- innocent twin ---
total = torch.FloatTensor(x.shape)
torch.add(x, x, out=total)
noise = torch.Tensor(2, 3).normal_()
print("symptom:", (total + noise).isnan().any().item())
