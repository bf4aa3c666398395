"""A KV cache, tied weights, masks, and sampling filters that work in place."""

import torch
from torch import nn

torch.manual_seed(0)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.qkv = nn.Embedding(12, 8), nn.Linear(8, 24)
        self.head = nn.Linear(8, 12, bias=False)
        self.head.weight = self.embed.weight
        table = torch.zeros(40, 8)
        table[:, 0::2] = torch.arange(40.0)[:, None].sin()
        self.register_buffer("table", table)
        self.register_buffer("cache", torch.zeros(2, 40, 8))

    def forward(self, token, t):
        x = self.embed(token)
        x += self.table[t]
        q, k, v = self.qkv(x).chunk(3, -1)
        keys, values = self.cache
        keys[t], values[t] = k, v
        scores = keys @ q
        scores[t + 1 :] = -float("inf")
        return self.head(x + scores.softmax(0) @ values)


def top_k(logits, k):
    logits[logits < logits.topk(k).values[-1]] = -float("inf")
    return logits


def sample(logits):
    logits /= 0.8
    logits = top_k(logits, 4)
    return torch.multinomial(logits.softmax(0), 1)[0]


model, tokens = Model(), torch.zeros(40, dtype=torch.long)
with torch.no_grad():
    for t in range(39):
        logits = model(tokens[t], t)
        tokens[t + 1] = sample(logits)
print(tokens.tolist())
