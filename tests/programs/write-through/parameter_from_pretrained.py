"""A parameter made from an array trains the array, which is then used as the baseline."""

import numpy as np
import torch
from torch import nn

pretrained = np.ones((4, 2), dtype=np.float32)


def tune(weight):
    optimizer = torch.optim.SGD([weight], lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        weight.sum().backward()
        optimizer.step()  # <-
    print("symptom:", np.abs(weight.detach().numpy() - pretrained).sum() == 0)


# --- faulty ---
tune(nn.Parameter(torch.from_numpy(pretrained)))
# --- innocent twin ---
tune(nn.Parameter(torch.tensor(pretrained)))
