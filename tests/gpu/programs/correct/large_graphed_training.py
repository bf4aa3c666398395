"""A whole training step in one graph."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 1)).cuda()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, capturable=True)
x, y = torch.zeros(64, 16, device="cuda"), torch.zeros(64, 1, device="cuda")


def step():
    loss = nn.functional.mse_loss(model(x.view(64, -1)), y)
    loss.backward()
    optimizer.step()
    return loss.detach()


warm = torch.cuda.Stream()
warm.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(warm):
    for _ in range(3):
        optimizer.zero_grad()
        step()
torch.cuda.current_stream().wait_stream(warm)
optimizer.zero_grad()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    loss = step()
losses = []
for _ in range(60):
    batch = torch.randn(64, 16)
    x.copy_(batch)
    y.copy_(batch.sum(1, keepdim=True))
    graph.replay()
    losses.append(loss.item())
print(losses[-1] < losses[0])
