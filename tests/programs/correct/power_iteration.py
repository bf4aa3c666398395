"""A layer's own vector, refined pass after pass through a helper's `out`."""

import torch


def unit(vector, out=None):
    vector = torch.nn.functional.normalize(vector, dim=0, out=out)
    return vector


class Spectral:
    def __init__(self):
        self.matrix = torch.tensor([[2.0, 1.0], [1.0, 3.0]])
        self.vector = torch.ones(2)

    def refine(self):
        vector = self.vector
        for _ in range(8):
            vector = unit(self.matrix @ vector, out=vector)
        return vector @ self.matrix @ vector


layer = Spectral()
print(layer.refine())
print(layer.vector * 2)
