"""A framework holds one model in many places, and hands it to whatever asks."""

import functools
import inspect
import itertools

import torch
from torch import nn


class Task(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 1)

    def forward(self, x):
        return self.layer(x).square().sum()

    def by_hand(self, trainer):
        for _ in range(2):
            trainer.optimizer.zero_grad()
            self(torch.ones(2)).backward()
            trainer.step()


class Source:
    def has_data(self):
        return inspect.getattr_static(self.owner, "data", None) is not None


class Trainer:
    def __init__(self):
        self.source = Source()

    def prepared(self, model):
        return [torch.optim.SGD(model.parameters(), lr=0.1)], []

    def fit(self, model):
        self.source.owner = model
        self.model = model
        (self.optimizer,), _ = self.prepared(model)
        for _ in range(3):
            self.model.by_hand(self)
            self.source.has_data()
            self.halve(self.model)
            state = self.model.state_dict()
            torch.func.functional_call(self.model, state, torch.ones(2))

    def step(self, model=None):
        model = model or self.model
        self.optimizer.step(functools.partial(self.after_closure, model))

    def after_closure(self, model):
        pass

    def halve(self, model):
        for weight in itertools.chain(model.parameters(), model.buffers()):
            weight.data.copy_(weight.data / 2)


task, trainer = Task(), Trainer()
trainer.fit(task)
trainer.fit(task)
Trainer().fit(task)
