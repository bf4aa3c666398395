"""Nothing but conversions of a few bytes: the worst case. Takes a number of iterations."""

import sys
import time

import numpy as np
import torch


def convert(count):
    table = np.ones((32, 4), dtype=np.float32)
    for i in range(count):
        row = torch.from_numpy(table[i % 32])
        row.double().numpy()


started = time.process_time()
convert(int(sys.argv[1]) if sys.argv[1:] else 400_000)
print(time.process_time() - started)
