import copy

import torch
from torch import nn

# --- faulty ---
student = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
average = copy.deepcopy(student)
for own, other in zip(average.parameters(), student.parameters()):
    own.data = other.data  # <-
optimizer = torch.optim.SGD(student.parameters(), lr=0.1)
for _ in range(5):
    optimizer.zero_grad()
    student(torch.randn(8, 3)).square().mean().backward()
    optimizer.step()
    for slow, fast in zip(average.parameters(), student.parameters()):
        slow.data.lerp_(fast.data, 0.01)
print("symptom:", average[0].weight.tolist() == student[0].weight.tolist())

# --- innocent twin ---
student = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
average = copy.deepcopy(student)
for own, other in zip(average.parameters(), student.parameters()):
    own.data.copy_(other.data)
optimizer = torch.optim.SGD(student.parameters(), lr=0.1)
for _ in range(5):
    optimizer.zero_grad()
    student(torch.randn(8, 3)).square().mean().backward()
    optimizer.step()
    for slow, fast in zip(average.parameters(), student.parameters()):
        slow.data.lerp_(fast.data, 0.01)
print("symptom:", average[0].weight.tolist() == student[0].weight.tolist())
