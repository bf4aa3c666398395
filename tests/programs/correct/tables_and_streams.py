"""Cleaning a table, reading into one buffer, and live views that are meant to stay live."""

import io

import numpy as np
import pandas as pd
import torch

table = pd.DataFrame({"a": [1.0, np.nan, 3.0], "b": [4.0, 5.0, 600.0]})
table.loc[table["b"] > 100, "b"] = 100
table["a"] = table["a"].fillna(0)
table["b"] -= table["b"].mean()
subset = table[table["a"] > 0].copy()
subset["c"] = subset["a"] * 2
features = table.to_numpy(copy=True)
features /= features.std(0)
stream, chunk = io.BytesIO(np.arange(64, dtype=np.float32).tobytes()), bytearray(32)
samples, peaks = torch.frombuffer(chunk, dtype=torch.float32), []
while stream.readinto(chunk):
    samples *= 0.5
    peaks.append((samples - samples.mean()).abs().max())


class Meter:
    def __init__(self, totals):
        """`totals` is updated in place."""
        self.totals = totals

    def add(self, values):
        self.totals += values
        self.totals[0] = 0
        return self.totals / 2


shared = np.zeros(3)
meter = Meter(shared)
for _ in range(20):
    half = meter.add(np.ones(3))
    seen = shared * 2
board = np.zeros((3, 3))
players = [{"name": name, "board": board} for name in "xo"]
for turn in range(9):
    players[turn % 2]["board"].flat[turn] = turn % 2 + 1
print(subset, features, peaks, seen, [player["board"].sum() for player in players])
