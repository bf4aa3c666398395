"""A callback is given one model as its state and as its module."""

import functools

import torch
from torch import nn


def finish(state, module):
    state.is_finished = True
    module.zero_grad()


def callback_for(state, module):
    return functools.partial(finish, state, module)


model = nn.Linear(2, 2)
model(torch.ones(2)).sum().backward()
callback_for(model, model)()
