import numpy as np
import torch

import tensorshare

a = np.zeros(3)
t = torch.as_tensor(a)
print(repr(tensorshare.compare(a, t)))
