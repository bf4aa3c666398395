"""A motion detector keeps the camera's own buffer as the previous frame."""

import numpy as np


class Detector:
    previous = None

    def motion(self, frame):
        change = 0 if self.previous is None else np.abs(frame - self.previous).sum()
        self.previous = frame  # <-
        return change


detector, buffer, total = Detector(), np.zeros((4, 4)), 0
# --- faulty ---
for step in range(30):
    buffer.fill(step)
    total += detector.motion(buffer)
print("symptom:", total == 0)
# --- innocent twin ---
for step in range(30):
    buffer.fill(step)
    total += detector.motion(buffer.astype(np.float32))
print("symptom:", total == 0)
