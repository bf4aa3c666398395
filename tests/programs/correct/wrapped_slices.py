"""Each step wraps a slice of a parameter in a new object, which has to follow the parameter."""

import torch


class Path:
    def __init__(self, points):
        self.points = points

    def __getitem__(self, index):
        return Path(self.points[index])

    def __sub__(self, other):
        return Path(self.points - other.points)


torch.manual_seed(0)
path = Path(torch.nn.Parameter(torch.randn(4, 2)))
optimizer = torch.optim.SGD([path.points], lr=0.05)
for _ in range(20):
    optimizer.zero_grad()
    steps = path[1:] - path[:-1]
    steps.points.square().mean().backward()
    optimizer.step()
print(path.points.sum().item())

for _ in range(20):  # each wrapper dies at once, and leaves its id to the next
    optimizer.zero_grad()
    Path(path.points).points.square().mean().backward()
    optimizer.step()
    path[1:].points.square().mean().backward()
