"""A million transitions are kept, and batches are drawn from them."""

import random
import time

import numpy as np

random.seed(0)
start = time.process_time()
buffer, state = [], np.zeros(4)
for step in range(1_000_000):
    following = state * 0.99 + 1
    buffer.append((state, step % 2, 1.0, following))
    state = following
    if step % 100 == 99:
        batch = random.sample(buffer, 32)
        states = np.stack([transition[0] for transition in batch])
print(time.process_time() - start)
