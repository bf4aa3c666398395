import copy

import torch
from torch import nn

# --- faulty ---
pupil = nn.Linear(3, 2)
tutor = pupil  # <-
pupil.weight.data.mul_(0.5)
x = torch.ones(4, 3)
gap = nn.functional.mse_loss(pupil(x).softmax(1), tutor(x).softmax(1))
print("symptom:", gap.item() == 0)

# --- innocent twin ---
pupil = nn.Linear(3, 2)
tutor = copy.deepcopy(pupil)
pupil.weight.data.mul_(0.5)
x = torch.ones(4, 3)
gap = nn.functional.mse_loss(pupil(x).softmax(1), tutor(x).softmax(1))
print("symptom:", gap.item() == 0)
