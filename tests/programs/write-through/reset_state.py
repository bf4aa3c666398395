"""An environment resets to an initial state that it has been moving."""

import numpy as np


class Walker:
    def __init__(self):
        self.start = np.zeros(2)

    def step(self, move):
        self.position += move  # <-
        return float(np.linalg.norm(self.position))


def episodes(walker):
    firsts = set()
    for _ in range(3):
        walker.reset()
        distances = [walker.step(np.ones(2)) for _ in range(30)]
        firsts.add(distances[0])
    print("symptom:", len(firsts) > 1)


# --- faulty ---
class Resets(Walker):
    def reset(self):
        self.position = self.start


episodes(Resets())


# --- innocent twin ---
class Resets(Walker):
    def reset(self):
        self.position = self.start + 0


episodes(Resets())
