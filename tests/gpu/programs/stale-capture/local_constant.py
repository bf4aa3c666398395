"""A mask that only the capturing function held is gone at the replay."""

import torch

x = torch.ones(256, device="cuda")


def capture():
    mask, graph = torch.ones(256, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = x * mask
    return graph, output, mask


# --- faulty ---
graph, output = capture()[:2]
others = [torch.zeros(256, device="cuda") for _ in range(4)]
graph.replay()  # <-
print("symptom:", output.sum().item() != 256)

# --- innocent twin ---
graph, output, mask = capture()
others = [torch.zeros(256, device="cuda") for _ in range(4)]
graph.replay()
print("symptom:", output.sum().item() != 256)
