"""`assign=True` wraps each entry anew. Its twin copies into the tensors that are there."""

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
model.load_state_dict(Tagger().state_dict(), assign=True)  # <-
train(model)
# --- innocent twin ---
model = Tagger()
model.load_state_dict(Tagger().state_dict())
train(model)
