"""A parameter is moved after it is made, and is one no longer."""

import torch
from torch import nn

torch.manual_seed(0)


# --- faulty ---
class Scaled(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.linear = nn.Linear(4, 1, device=device)
        self.scale = nn.Parameter(torch.ones(1)).to(device)  # <-

    def forward(self, x):
        return self.linear(x) * self.scale


model = Scaled("cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
x = torch.randn(64, 4, device="cuda")
for _ in range(20):
    optimizer.zero_grad()
    nn.functional.mse_loss(model(x), 3 * x.sum(1, keepdim=True)).backward()
    optimizer.step()
print("symptom:", model.scale.item() == 1)


# --- innocent twin ---
class Scaled(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.linear = nn.Linear(4, 1, device=device)
        self.scale = nn.Parameter(torch.ones(1, device=device))

    def forward(self, x):
        return self.linear(x) * self.scale


model = Scaled("cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
x = torch.randn(64, 4, device="cuda")
for _ in range(20):
    optimizer.zero_grad()
    nn.functional.mse_loss(model(x), 3 * x.sum(1, keepdim=True)).backward()
    optimizer.step()
print("symptom:", model.scale.item() == 1)
