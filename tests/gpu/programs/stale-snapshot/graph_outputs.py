"""Every answer that is kept is the graph's one output."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)).cuda().requires_grad_(False)
requests = [torch.randn(3, 4, device="cuda") for _ in range(4)]


class Runner:
    def __init__(self):
        self.inputs = torch.zeros(3, 4, device="cuda")
        model(self.inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = model(self.inputs)


runner, answers = Runner(), []

# --- faulty ---
for request in requests:
    runner.inputs.copy_(request)
    runner.graph.replay()
    answers.append(runner.outputs)  # <-
expected = [model(request) for request in requests]
print("symptom:", not torch.allclose(torch.stack(answers), torch.stack(expected), atol=1e-5))

# --- innocent twin ---
for request in requests:
    runner.inputs.copy_(request)
    runner.graph.replay()
    answers.append(runner.outputs.clone())
expected = [model(request) for request in requests]
print("symptom:", not torch.allclose(torch.stack(answers), torch.stack(expected), atol=1e-5))
