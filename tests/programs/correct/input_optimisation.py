"""Attacks, saliency and a closure, which train something other than a model."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(0)
model, clean = nn.Linear(4, 2), torch.rand(3, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(10):
    adversarial = clean.clone().detach()
    for _ in range(3):
        adversarial.requires_grad_()
        model(adversarial).sum().backward()
        adversarial = (adversarial + 0.01 * adversarial.grad.sign()).detach()
    optimizer.zero_grad()
    model(adversarial).pow(2).sum().backward()
    optimizer.step()
pixels = np.zeros((3, 4), np.float32)
image = torch.from_numpy(pixels).requires_grad_()
search, wanted = torch.optim.Adam([image], lr=0.1), model(clean).detach()
for _ in range(20):
    search.zero_grad()
    (model(image) - wanted).pow(2).sum().backward()
    search.step()
    with torch.no_grad():
        image.clamp_(0, 1)
    brightness = pixels.mean()


class Rounded(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.from_numpy(np.round(x.detach().numpy()))

    @staticmethod
    def backward(ctx, grad):
        grad = grad.clone()
        grad[ctx.saved_tensors[0].abs() > 1] = 0
        return grad


for _ in range(5):
    optimizer.zero_grad()
    y = model(clean)
    (Rounded.apply(y) + (y.round() - y).detach()).sum().backward()
    optimizer.step()
print(brightness, model.weight.grad.sum())
