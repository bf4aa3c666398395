"""An optimizer made of stages, which hand lists of tensors on and update them with `_foreach`."""

from collections import ChainMap

import torch


class Tensors(list):
    def scale_(self, factor):
        torch._foreach_mul_(self, factor)
        return self

    def change_first_(self, change):
        flat = self[0].view(-1)
        flat[0] = change(flat[0])


class Round:
    def __init__(self, params):
        self.params = list(params)
        self.updates = [p.grad.clone() for p in self.params]

    def apply(self, stage):
        self.updates = list(stage(self.updates))

    def finish(self):
        torch._foreach_sub_(self.params, self.updates)


def damp(updates):
    return Tensors(updates).scale_(0.5)


class Staged(torch.optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {})
        self.param_groups = [ChainMap(group, {"stages": 3}) for group in self.param_groups]

    @torch.no_grad()
    def step(self):
        this = Round([p for group in self.param_groups for p in group["params"]])
        for _ in range(self.param_groups[0]["stages"]):
            this.apply(damp)
        this.finish()


@torch.no_grad()
def slope_along(params, direction, loss):
    params = list(params)
    torch._foreach_add_(params, direction)
    above = loss()
    torch._foreach_sub_(params, direction)
    return above - loss()


@torch.no_grad()
def probe_first(params, loss):
    params = Tensors(params)
    for _ in range(12):
        params.change_first_(lambda x: x + 0.01)
        loss()
        params.change_first_(lambda x: x - 0.01)


def main():
    weights = [torch.ones(2, requires_grad=True), torch.ones(3, requires_grad=True)]
    optimizer = Staged(weights)

    def loss():
        return sum(w.square().sum() for w in weights)

    for _ in range(60):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        slope_along(weights, [torch.full_like(w, 0.25) for w in weights], loss)
    probe_first(weights, loss)


main()
