"""The teacher is the student's own layer, so freezing it ends that layer's training."""

import copy

import torch
from torch import nn

student = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))
optimizer = torch.optim.SGD(student.parameters(), lr=0.1)


def train():
    before = student[0].weight.clone()
    for x in torch.randn(4, 3):
        optimizer.zero_grad()
        student(x).square().sum().backward()
        optimizer.step()
    return torch.equal(before, student[0].weight)


train()
# --- faulty ---
teacher = student[0].requires_grad_(False).eval()  # <-
print("symptom:", train())
# --- innocent twin ---
teacher = copy.deepcopy(student[0]).requires_grad_(False).eval()
print("symptom:", train())
student[0].requires_grad_(False)
train()
