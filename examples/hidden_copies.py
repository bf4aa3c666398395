"""Calls that copy their input without a word."""

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

recordings = np.random.default_rng(0).random((2000, 16, 100), dtype=np.float32)
typical = np.median(recordings, axis=0)
norm = torch.nn.LayerNorm(16)
for (batch,) in DataLoader(TensorDataset(torch.from_numpy(recordings)), batch_size=500):
    by_time = batch.transpose(1, 2)
    features = norm(by_time)
