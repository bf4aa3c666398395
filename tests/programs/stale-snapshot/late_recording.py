"""Recording starts after a long warm-up. Its twin records a fresh array each step."""

from collections import deque
from dataclasses import dataclass

import numpy as np


@dataclass
class Frame:
    step: int
    pixels: np.ndarray


screen = np.zeros((4, 4))
frames = deque(maxlen=50)


def draw(step):
    screen[:] = step
    return screen


# --- faulty ---
for step in range(5000):
    image = draw(step)
    if step > 4900:
        frames.append(Frame(step, image))  # <-
means = [frame.pixels.mean() for frame in frames]
print("symptom:", means[0] == means[-1])
# --- innocent twin ---
for step in range(5000):
    image = draw(step) / 255
    if step > 4900:
        frames.append(Frame(step, image))
means = [frame.pixels.mean() for frame in frames]
print("symptom:", means[0] == means[-1])
