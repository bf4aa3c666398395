"""The next request overwrites a graph's input while a replay has yet to read it."""

import torch

inputs, graph = torch.zeros(256, device="cuda"), torch.cuda.CUDAGraph()
upload, requests = torch.cuda.Stream(), [torch.full((256,), i + 1.0).pin_memory() for i in range(3)]
with torch.cuda.graph(graph):
    outputs = inputs * 2


def answer(request, wait):
    wait(torch.cuda.current_stream())
    with torch.cuda.stream(upload):
        inputs.copy_(request, non_blocking=True)  # <-
    torch.cuda.current_stream().wait_stream(upload)
    torch.cuda._sleep(100_000_000)
    graph.replay()
    return outputs.clone()


# --- faulty ---
answers = [answer(request, lambda stream: None) for request in requests]
print("symptom:", torch.stack(answers)[:, 0].tolist() != [2, 4, 6])

# --- innocent twin ---
answers = [answer(request, upload.wait_stream) for request in requests]
print("symptom:", torch.stack(answers)[:, 0].tolist() != [2, 4, 6])
