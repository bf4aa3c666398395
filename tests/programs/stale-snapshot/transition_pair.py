"""State and next state are one array. Its twin's environment makes a new one."""

import random

import numpy as np


class Environment:
    def __init__(self):
        self.state = np.zeros(3)


def collect(environment):
    memory, state = [], environment.state
    for _ in range(50):
        following = environment.step()
        memory.append((state, 1.0, following))  # <-
        state = following
    before, _, after = zip(*random.sample(memory, 8), strict=True)
    print("symptom:", np.array_equal(np.stack(before), np.stack(after)))


# --- faulty ---
class InPlace(Environment):
    def step(self):
        self.state += 1
        return self.state


collect(InPlace())


# --- innocent twin ---
class Fresh(Environment):
    def step(self):
        self.state = self.state + 1
        return self.state


collect(Fresh())
