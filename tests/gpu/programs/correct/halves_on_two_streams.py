"""Two streams read one tensor, and write different parts of another."""

import torch

x = torch.ones(2, 64, 64, device="cuda")
halves, scattered = torch.empty_like(x), torch.empty_like(x)
rows = [torch.tensor([0], device="cuda"), torch.tensor([1], device="cuda")]
streams = [torch.cuda.Stream(), torch.cuda.Stream()]
for _ in range(3):
    for i, stream in enumerate(streams):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            torch.mm(x[i], x[1 - i], out=halves[i])
            scattered[rows[i]] = x[i]
    for stream in streams:
        torch.cuda.current_stream().wait_stream(stream)
    print(halves.mean().item(), scattered.mean().item())
