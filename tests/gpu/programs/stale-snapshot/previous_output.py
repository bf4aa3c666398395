"""A graph's output is compared with what should be its previous value."""

import torch

x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    output = x * 2
graph.replay()

# --- faulty ---
previous = output  # <-
x += 1
graph.replay()
print("symptom:", (output - previous).abs().max().item() == 0)

# --- innocent twin ---
previous = output.clone()
x += 1
graph.replay()
print("symptom:", (output - previous).abs().max().item() == 0)
