"""A scaler centres its input while it fits. Its twin centres a temporary."""

import numpy as np

train = np.random.default_rng(0).normal(4, 1, (30, 3))


# --- faulty ---
class Scaler:
    def fit(self, data):
        data = np.asarray(data, dtype=float)
        self.mean = data.mean(0)
        data -= self.mean  # <-
        self.scale = np.sqrt((data**2).mean(0))
        return self


scaler = Scaler().fit(train)
print("symptom:", abs(((train - scaler.mean) / scaler.scale).mean()) > 1)


# --- innocent twin ---
class Scaler:
    def fit(self, data):
        self.mean = data.mean(0)
        data = data - self.mean
        data **= 2
        self.scale = np.sqrt(data.mean(0))
        return self


scaler = Scaler().fit(train)
print("symptom:", abs(((train - scaler.mean) / scaler.scale).mean()) > 1)
