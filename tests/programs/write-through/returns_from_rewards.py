"""Returns are accumulated in the rewards themselves. Its twin starts from zeros."""

import torch

rewards = torch.ones(6)


# --- faulty ---
def discount(r):
    out = r.to(torch.float32)
    for t in range(len(out) - 2, -1, -1):
        out[t] += 0.9 * out[t + 1]  # <-
    return out


advantage = discount(rewards) - 1
print("symptom:", rewards.sum().item() != 6)


# --- innocent twin ---
def discount(r):
    out = torch.zeros_like(r)
    for t in range(len(out) - 2, -1, -1):
        out[t] += r[t] + 0.9 * out[t + 1]
    return out


advantage = discount(rewards) - 1
print("symptom:", rewards.sum().item() != 6)
