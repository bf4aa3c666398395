"""torch.as_tensor or torch.asarray? They agree on arrays, and part ways on buffers and leaves."""

import array

import numpy as np
import torch

values = np.ones(3, dtype=np.float32)
torch.as_tensor(values)
torch.asarray(values)
torch.asarray(values, copy=True)
torch.as_tensor(values, dtype=torch.float64)

counts = array.array("i", [1, 2, 3])
print("as_tensor:", torch.as_tensor(counts))
print("asarray:  ", torch.asarray(counts))

weight = torch.ones(3, requires_grad=True)
torch.as_tensor(weight)
torch.asarray(weight, requires_grad=False)
print("the source still requires grad:", weight.requires_grad)
