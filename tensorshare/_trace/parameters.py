"""Trainable tensors and the models that hold them, as one inspection saw them."""

from __future__ import annotations

from typing import NamedTuple

from .._model.layout import Layout
from .._model.source import Site
from .allocations import Allocation


class Leaf(NamedTuple):
    """A tensor that can be trained."""

    identity: int
    layout: Layout
    allocation: Allocation | None
    has_grad: bool
    version: int | None


class Weight(NamedTuple):
    """A parameter in its place in a model."""

    identity: int
    memory: tuple[int, int]  # the storage, and the offset in it
    shape: tuple[int, ...]
    trainable: bool


class Model(NamedTuple):
    """A module that is part of no other, as one statement left it."""

    identity: int
    name: str
    site: Site
    parameters: dict[str, Weight]  # by their paths, so a tied one is here more than once
    copied: bool  # the statement put in an explicit copy
