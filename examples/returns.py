"""Two buffers that are one, for `tensorshare whatif`."""

import numpy as np

rewards = ended = np.zeros(8)
for step in range(8):
    ended[step] = step % 4 == 3
    rewards[step] = 1.0

total = 0.0
for step in reversed(range(8)):
    total = rewards[step] + 0.9 * total * (1 - ended[step])
print(f"return {total:.2f}")
