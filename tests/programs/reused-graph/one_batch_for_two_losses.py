"""Both losses of a GAN go back through one run of the generator."""

import torch
from torch import nn

generator, judge = nn.Sequential(nn.Linear(2, 2), nn.Tanh()), nn.Linear(2, 1)
# --- faulty ---
made = generator(torch.ones(2))  # <-
judge(made).sum().backward()
(-judge(made)).sum().backward()
# --- innocent twin ---
made = generator(torch.ones(2))
judge(made.detach()).sum().backward()
(-judge(made)).sum().backward()
