"""No array anywhere: the cost of the gates alone."""

import time


def longest_collatz(limit):
    lengths = {1: 1}
    for start in range(2, limit):
        path, n = [], start
        while n not in lengths:
            path.append(n)
            n = 3 * n + 1 if n % 2 else n // 2
        for steps, seen in enumerate(reversed(path), start=lengths[n] + 1):
            lengths[seen] = steps
    return max(lengths.values())


started = time.process_time()
for _ in range(10):
    longest_collatz(100_000)
print(time.process_time() - started)
