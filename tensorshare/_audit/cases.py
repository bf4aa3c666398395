"""Describes what a call was given, in the words that tell when it has an effect.

No value of the program's goes in but flags, and strings that stand in the function's own code.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from types import CodeType

from .._backends import backend_of, layout_of
from .._backends.base import type_name
from .._backends.passive import attribute, namespace
from .._model import vocabulary
from .._model.definitions import Definition
from .._model.layout import Layout, contiguous_strides
from .._trace.effects import Case

MAX_WORD = 24  # characters


def words_in(code: CodeType) -> frozenset[str]:
    """The strings that a function may compare an option with."""
    constants = list(code.co_consts)
    constants += [one for group in constants if type(group) in (tuple, frozenset) for one in group]
    return frozenset(one for one in constants if type(one) is str and len(one) <= MAX_WORD)


def options_in(receiver: object) -> list[str]:
    """Its attributes that could allow a method to use up its input."""
    names = (name for name in namespace(receiver) if type(name) is str)
    return [name for name in names if vocabulary.permitting_value(name) is not None]


def _a(noun: str) -> str:
    is_a_vowel = noun[:1].lower() in "aeiou" or noun == "ndarray"
    return f"{'an' if is_a_vowel else 'a'} {noun}"


def _order(layout: Layout) -> str:
    if layout.writable is False:
        return "read-only"
    if layout.contiguous:
        return "contiguous"
    backwards = contiguous_strides((layout.shape or ())[::-1], layout.itemsize)
    return "in Fortran order" if layout.byte_strides == backwards[::-1] else "not contiguous"


def traits_of(value: object, words: Collection[str]) -> list[str]:
    """Each can follow "it is". An array has those that `conditions.TRAITS` names."""
    cls = type(value)
    if value is None or cls is bool or (cls is str and value in words):
        return [repr(value)]
    if cls is int or cls is float:
        return ["a nonzero number" if value else "0"]
    backend = backend_of(value)
    if backend is None:
        return ["another string" if cls is str else _a(type_name(cls))]
    layout = layout_of(value, backend)
    kind = _a(layout.type)
    return [
        layout.dtype or kind,
        kind,
        _order(layout),
        f"{len(layout.shape or ())}-D",
        "tracked by autograd" if layout.requires_grad else "not tracked by autograd",
    ]


def spread(given: Mapping[str, object], keywords: str) -> dict[str, object]:
    """Each item of `**kwargs` is an argument of its own."""
    named = dict(given)
    gathered = named.pop(keywords, None)
    return named | gathered | named if type(gathered) is dict else named


def case_of(given: Mapping[str, object], definition: Definition, words: Collection[str]) -> Case:
    receiver = definition.receiver
    values = spread(given, definition.keywords)
    for option in options_in(given[receiver]) if receiver in given else ():
        values[f"{receiver}.{option}"] = attribute(given[receiver], option)
    values.pop(receiver, None)  # its class tells the tests apart, and seldom the calls
    permits = (
        f"{name}={value}"
        for name, value in values.items()
        if vocabulary.permits_writing(name.rpartition(".")[2], value)
    )
    traits = {name: traits_of(value, words) for name, value in values.items()}
    return Case(traits, next(permits, ""))
