"""Trains a small language model on a GPU, and prints the seconds that a step takes.

python training.py KIND STEPS
"""

import sys
import time

import torch
from torch import nn

kind, steps = sys.argv[1], int(sys.argv[2])
width, rows, length = (1024, 32, 256) if kind == "large" else (128, 16, 64)
torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.out = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        batch, length, width = x.shape
        q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, 4, -1).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + mixed.transpose(1, 2).reshape(batch, length, width)
        return x + self.out(x)


blocks = [Block(width) for _ in range(4)]
model = nn.Sequential(nn.Embedding(256, width), *blocks, nn.Linear(width, 256)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), capturable=kind == "graphed")
text, side = torch.randint(256, (100_000,)), torch.cuda.Stream()


def sample():
    starts = torch.randint(len(text) - length - 1, (rows,))
    return torch.stack([text[i : i + length + 1] for i in starts]).pin_memory()


def learn(window):
    loss = nn.functional.cross_entropy(model(window[:, :-1]).flatten(0, 1), window[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def plain_step():
    learn(sample().to("cuda", non_blocking=True))


def prefetched_step():
    with torch.cuda.stream(side):
        window = sample().to("cuda", non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    window.record_stream(torch.cuda.current_stream())
    learn(window)


def graphed_step():
    captured.copy_(sample(), non_blocking=True)
    graph.replay()


if kind == "graphed":
    captured, graph = sample().cuda(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        learn(captured)
    with torch.cuda.graph(graph):
        learn(captured)

step = {"prefetched": prefetched_step, "graphed": graphed_step}.get(kind, plain_step)
step()
torch.cuda.synchronize()
start = time.perf_counter()
for _ in range(steps):
    step()
torch.cuda.synchronize()
print((time.perf_counter() - start) / steps)
