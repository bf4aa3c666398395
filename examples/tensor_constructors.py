"""torch.Tensor or torch.tensor? The first is the class, and its constructor is a legacy one."""

import numpy as np
import torch

single, double = np.ones(3, dtype=np.float32), np.ones(3)
torch.Tensor(single)
torch.Tensor(double)
torch.tensor(single)

print("Tensor([3]):", torch.Tensor([3]))
print("Tensor(3) is uninitialised, of shape", tuple(torch.Tensor(3).shape))
try:
    torch.Tensor([1.0], requires_grad=True)
except TypeError:
    print("Tensor(..., requires_grad=True) raises TypeError")
print(torch.tensor([1.0], requires_grad=True))
