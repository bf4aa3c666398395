"""Whether an object refuses a deep copy, against really making one."""

import collections
import copy
import dataclasses
import datetime
import enum
import functools
import io
import logging
import pathlib
import queue
import random
import re
import sys
import threading
import types

import numpy as np
import pytest
import torch

from tensorshare._backends.copyable import refuses_deep_copy


@dataclasses.dataclass
class Record:
    field: object


class Slotted:
    __slots__ = ("field",)

    def __init__(self, field):
        self.field = field


def in_a_module(field):
    module = torch.nn.Sequential(torch.nn.Linear(1, 1))
    module[0].field = field
    return module


THINGS = {
    "a lock": threading.Lock,
    "a queue": queue.Queue,
    "a stream": lambda: sys.__stdin__,
    "a generator": lambda: (n for n in "ab"),
    "a module": lambda: np,
    "a view of bytes": lambda: memoryview(b"ab"),
    "a tensor with a graph": lambda: torch.ones(2, requires_grad=True) * 2,
    "a method of a holder of a lock": lambda: Record(threading.Lock()).__repr__,
    "a leaf": lambda: torch.ones(2, requires_grad=True),
    "an array": lambda: np.ones(2),
    "a scalar": lambda: np.float32(1),
    "bytes": lambda: bytearray(2),
    "a buffer": io.BytesIO,
    "dtypes": lambda: (np.dtype("f4"), torch.float32, torch.device("cpu"), torch.Size([1])),
    "generators of numbers": lambda: (np.random.default_rng(0), random.Random(0)),
    "values": lambda: (pathlib.Path("a"), datetime.date(2000, 1, 1), re.compile("a"), slice(1)),
    "an enumeration": lambda: enum.Enum("Colour", "red").red,
    "code": lambda: (print, Record, lambda: 0, functools.partial(print, 1)),
    "a bare object": object,
    "a logger": lambda: logging.getLogger("quiet"),
}
HOLDERS = [
    lambda thing: (1, thing),
    lambda thing: collections.OrderedDict(key=[thing]),
    lambda thing: types.SimpleNamespace(field=thing),
    Record,
    Slotted,
    in_a_module,
]


@pytest.mark.parametrize("name", THINGS)
def test_it_says_what_deepcopy_does(name):
    for holder in HOLDERS:
        obj = holder(THINGS[name]())
        try:
            copy.deepcopy(obj)
        except (TypeError, RuntimeError):
            assert refuses_deep_copy(obj)
        else:
            assert not refuses_deep_copy(obj)
