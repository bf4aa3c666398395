"""An early stopper keeps a state dict. Its twin saves it at once."""

import io

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x = torch.randn(16, 3)


def train():
    optimizer.zero_grad()
    model(x).pow(2).mean().backward()
    optimizer.step()


# --- faulty ---
class Stopper:
    lowest = 9.0

    def check(self, score, net):
        if score < self.lowest:
            self.lowest = score
            self.weights = net.state_dict()  # <-


stopper = Stopper()
for score in (3.0, 1.0, 2.0, 4.0):
    train()
    stopper.check(score, model)
last = model.weight.sum().item()
model.load_state_dict(stopper.weights)
print("symptom:", model.weight.sum().item() == last)
# --- innocent twin ---
lowest = 9.0
for score in (3.0, 1.0, 2.0, 4.0):
    train()
    if score < lowest:
        lowest, file = score, io.BytesIO()
        state = model.state_dict()
        torch.save(state, file)
last = model.weight.sum().item()
file.seek(0)
model.load_state_dict(torch.load(file))
print("symptom:", model.weight.sum().item() == last)
