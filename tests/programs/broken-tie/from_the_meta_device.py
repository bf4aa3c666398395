"""`to_empty` makes a tensor for each name. Its twin ties them again."""

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(6, 3)
        self.out = nn.Linear(3, 6, bias=False)
        self.out.weight = self.embed.weight


def train(model):
    model.out(model.embed(torch.tensor([1, 2]))).sum().backward()
    print("symptom:", model.out.weight is not model.embed.weight)


# --- faulty ---
with torch.device("meta"):
    model = Tagger()
model.to_empty(device="cpu")  # <-
train(model)
# --- innocent twin ---
with torch.device("meta"):
    model = Tagger()
model.to_empty(device="cpu")
model.out.weight = model.embed.weight
train(model)
