"""The tensors inside a wrapper subclass, such as a `DTensor`, found without running its code."""

from __future__ import annotations

import sys
from typing import Any

from .base import bases_of, class_attribute, inherits
from .passive import attribute, namespace

MAX_NESTING = 4


def is_a_wrapper(tensor_class: type) -> bool:
    """It has taken over torch's operators, and so may have no memory of its own."""
    plain_dispatch = class_attribute(sys.modules["torch"].Tensor, "__torch_dispatch__")
    return class_attribute(tensor_class, "__torch_dispatch__") is not plain_dispatch


def _attributes(wrapper: Any) -> list[Any]:
    declared = (vars(base).get("__slots__", ()) for base in bases_of(type(wrapper)))
    slots = [name for names in declared if type(names) in (list, tuple) for name in names]
    return [*namespace(wrapper).values(), *(attribute(wrapper, name) for name in slots)]


def payload_of(wrapper: Any, depth: int = MAX_NESTING) -> list[Any]:
    """The plain tensors that hold its elements.

    Those are the largest that it has. Smaller ones, such as offsets and scales, only describe them,
    and a copy may well have the same.
    """
    torch = sys.modules["torch"]
    base = torch._C.TensorBase
    fake = getattr(sys.modules.get("torch._subclasses.fake_tensor"), "FakeTensor", None)
    if not depth or (fake is not None and inherits(type(wrapper), fake)):
        return []
    found = []
    for inner in _attributes(wrapper):
        if inherits(type(inner), base):
            found += payload_of(inner, depth - 1) if is_a_wrapper(type(inner)) else [inner]
    with torch._C.DisableTorchFunction():
        sizes = [base.numel(inner) for inner in found]
    return [inner for inner, size in zip(found, sizes, strict=True) if size == max(sizes)]
