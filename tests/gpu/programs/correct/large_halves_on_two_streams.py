"""Two streams fill the halves of one result."""

import torch

torch.manual_seed(0)
x = torch.randn(2, 1024, 1024, device="cuda")
out = torch.empty_like(x)
streams = [torch.cuda.Stream() for _ in x]
for _ in range(4):
    for i, stream in enumerate(streams):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            torch.mm(x[i], x[1 - i], out=out[i])
    for stream in streams:
        torch.cuda.current_stream().wait_stream(stream)
    print(round(out.abs().mean().item()))
