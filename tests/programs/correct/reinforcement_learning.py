"""Ring buffers, target networks, bootstrapped targets and a frame stack."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(0)


class Ring:
    def __init__(self):
        self.rows, self.count = np.zeros((64, 2, 4), np.float32), 0

    def add(self, before, after):
        slot = self.rows[self.count % 64]
        slot[0], slot[1] = before, after
        self.count += 1

    def sample(self):
        batch = torch.as_tensor(self.rows[np.random.randint(min(self.count, 64), size=8)])
        batch -= 0.5
        return batch.unbind(1)


def discounted(rewards):
    returns, running = torch.zeros_like(rewards), 0
    for t in reversed(range(len(rewards))):
        running = rewards[t] + 0.9 * running
        returns[t] = running
    returns -= returns.mean()
    return returns


online, target, ring = nn.Linear(4, 2), nn.Linear(4, 2), Ring()
optimizer, stack = torch.optim.RMSprop(online.parameters()), np.zeros(4, np.float32)
for step in range(120):
    before = stack.copy()
    stack[:-1] = stack[1:]
    stack[-1] = online(torch.from_numpy(stack)).argmax().item()
    ring.add(before, stack)
    now, later = ring.sample()
    q = online(now)
    wanted = q.detach().clone()
    wanted[:, 0] = discounted(now[:, 0]) + 0.9 * torch.tensor(target(later).data.numpy().max(1))
    error = (q - wanted).pow(2).mean(1)
    priority = error.detach().cpu().numpy()
    loss = (error * torch.from_numpy(priority / priority.sum())).sum()
    optimizer.zero_grad()
    loss.backward()
    for p in online.parameters():
        p.grad.data.clamp_(-1, 1)
    optimizer.step()
    if step % 10 == 0:
        target.load_state_dict(online.state_dict())
print(loss.item())
