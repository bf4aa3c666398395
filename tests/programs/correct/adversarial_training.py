"""Two optimizers, detached fakes, a gradient penalty, weight clipping and a moving average."""

import copy
import random

import torch
from torch import nn

torch.manual_seed(0)
generator = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.ReLU(True), nn.Linear(8, 2))
critic = nn.Sequential(nn.Linear(2, 8), nn.LeakyReLU(0.2, True), nn.Linear(8, 1))
average, pool, log = copy.deepcopy(generator), [], []
steps = [torch.optim.Adam(net.parameters()) for net in (generator, critic)]
for step in range(40):
    real, fake = torch.randn(8, 2), generator(torch.randn(8, 2))
    pool.append(fake.detach())
    mixed = torch.autograd.Variable((real + fake.data) / 2, requires_grad=True)
    (slope,) = torch.autograd.grad(critic(mixed).sum(), mixed, create_graph=True)
    loss = critic(random.choice(pool)).mean() - critic(real).mean()
    loss += (slope.norm(dim=1) - 1).pow(2).mean()
    steps[1].zero_grad()
    loss.backward()
    steps[1].step()
    for p in critic.parameters():
        p.data.clamp_(-0.3, 0.3)
    if step % 5 == 0:
        critic.requires_grad_(False)
        steps[0].zero_grad()
        (-critic(fake).mean()).backward()
        steps[0].step()
        critic.requires_grad_(True)
    for mine, theirs in zip(
        average.state_dict().values(), generator.state_dict().values(), strict=True
    ):
        if mine.is_floating_point():
            mine *= 0.9
            mine += 0.1 * theirs
    log.append(loss.data)
print(average.eval()(real).sum(), torch.stack(log).mean())
