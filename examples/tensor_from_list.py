"""torch.tensor(rows), or torch.from_numpy(np.array(rows))? Mind the dtype."""

import numpy as np
import torch

rows = [[0.1] * 10 for _ in range(1000)]
direct = torch.tensor(rows)
through_numpy = torch.from_numpy(np.array(rows))
with_dtype = torch.from_numpy(np.array(rows, np.float32))
print(direct.dtype, through_numpy.dtype, with_dtype.dtype)
