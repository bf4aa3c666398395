"""`a += a.T` is safe in NumPy, and not for a strided tensor."""

import numpy as np
import torch

# --- faulty ---
a = torch.arange(32.0).reshape(4, 8)[:, :4]
a += a.T  # <-
print("symptom:", not torch.equal(a, a.T))
# --- innocent twin ---
a = np.arange(32.0).reshape(4, 8)[:, :4]
a += a.T
print("symptom:", not np.array_equal(a, a.T))
