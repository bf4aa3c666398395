"""One variable is each graph's input in turn."""

import torch
from torch import nn

model = nn.Linear(4, 2).cuda().requires_grad_(False)


def capture_all():
    graphs = {}
    for size in (4, 2, 1):
        inputs, graph = torch.zeros(size, 4, device="cuda"), torch.cuda.CUDAGraph()
        model(inputs)
        with torch.cuda.graph(graph):
            outputs = model(inputs * 2)
        graphs[size] = graph, inputs, outputs
    return graphs


graphs, totals = capture_all(), []
for size in (1, 2, 4, 2, 1):
    graph, inputs, outputs = graphs[size]
    inputs.copy_(torch.ones(size, 4))
    graph.replay()
    totals.append(outputs.sum())
print(len(totals))
