"""Pretrained vectors replace one end of the tie. Its twin copies them in."""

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
model = Tagger()
model.embed = nn.Embedding.from_pretrained(torch.ones(6, 3), freeze=False)  # <-
train(model)
# --- innocent twin ---
model = Tagger()
with torch.no_grad():
    model.embed.weight.copy_(torch.ones(6, 3))
train(model)
