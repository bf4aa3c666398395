"""A server gives its graph's input a new tensor."""

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4)).cuda().requires_grad_(False)
requests = [torch.randn(8, 16, device="cuda") for _ in range(5)]


# --- faulty ---
class Runner:
    def __init__(self):
        self.inputs = torch.zeros(8, 16, device="cuda")
        model(self.inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = model(self.inputs)

    def __call__(self, request):
        self.inputs = request  # <-
        self.graph.replay()  # <-
        return self.outputs.clone()


runner = Runner()
answers = [runner(request) for request in requests]
print(
    "symptom:", not all(torch.allclose(a, model(r), atol=1e-5) for a, r in zip(answers, requests))
)


# --- innocent twin ---
class Runner:
    def __init__(self):
        self.inputs = torch.zeros(8, 16, device="cuda")
        model(self.inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = model(self.inputs)

    def __call__(self, request):
        self.inputs.copy_(request)
        self.graph.replay()
        return self.outputs.clone()


runner = Runner()
answers = [runner(request) for request in requests]
print(
    "symptom:", not all(torch.allclose(a, model(r), atol=1e-5) for a, r in zip(answers, requests))
)
