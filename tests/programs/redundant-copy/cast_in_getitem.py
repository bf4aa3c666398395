"""Each fetch casts the whole data set. Its twin casts it once."""

import torch


class Rows:
    def __init__(self, data):
        self.data = data

    def cast_each_time(self, index):
        return self.data.float()[index]  # <-


data = torch.ones(500, 2000, dtype=torch.float64)
# --- faulty ---
rows = Rows(data)
total = sum(rows.cast_each_time(index).sum() for index in range(50))
# --- innocent twin ---
rows = Rows(data.float())
total = sum(rows.cast_each_time(index).sum() for index in range(50))
