import numpy as np


# --- faulty ---
class Jittered:
    def __init__(self):
        self.samples = [(np.zeros(3), label) for label in range(300)]

    def __getitem__(self, i):
        points, label = self.samples[i]
        points += 1  # <-
        return points, label


data = Jittered()
for epoch in range(4):
    total = sum(data[i][0].sum() for i in range(300))
print("symptom:", total > 900)


# --- innocent twin ---
class Jittered:
    def __init__(self):
        self.samples = [(np.zeros(3), label) for label in range(300)]

    def __getitem__(self, i):
        points, label = self.samples[i]
        points = points + 1
        return points, label


data = Jittered()
for epoch in range(4):
    total = sum(data[i][0].sum() for i in range(300))
print("symptom:", total > 900)
