"""Two searches keep one starting point as their mean, and the first has moved it."""

import numpy as np


class Descent:
    def run(self):
        for _ in range(15):
            candidates = [self.propose(size) for size in range(8)]
            self.accept(min(candidates, key=np.linalg.norm))
        return float(np.linalg.norm(self.mean))

    def propose(self, size):
        return self.mean * (1 - 0.01 * size)

    def accept(self, best):
        self.mean += 0.5 * (best - self.mean)  # <-


start = np.full(3, 4.0)


# --- faulty ---
class Search(Descent):
    def __init__(self, mean):
        self.mean = mean


print("symptom:", Search(start).run() != Search(start).run())


# --- innocent twin ---
class Search(Descent):
    def __init__(self, mean):
        self.mean = mean.copy()


print("symptom:", Search(start).run() != Search(start).run())
