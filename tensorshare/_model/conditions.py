"""Finds what tells the calls that had an effect from those that had none.

Each call is described by the traits of its arguments. A **condition** is one trait of one argument,
with the values that it had only in calls without the effect. The condition that covers most of
those calls is taken first, and then one for the rest. Among equals the subject's own traits come
first, since a conversion mostly copies or shares by what it is given. Two conditions on any traits
would fit almost anything, so where one is not enough, only the subject and the flags are asked.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

TRAITS = ("dtype", "type", "layout", "dimensions", "gradient")
MAX_CONDITIONS = 2
Given = Mapping[str, Sequence[str]]  # what is no array has one trait, which stands for all


class Condition(TypedDict):
    argument: str
    trait: str
    values: list[str]


def value_of(given: Given, argument: str, trait: str) -> str:
    traits = given.get(argument) or ["not given"]
    return traits[min(TRAITS.index(trait), len(traits) - 1)]


def meets(given: Given, condition: Condition) -> bool:
    return value_of(given, condition["argument"], condition["trait"]) in condition["values"]


def exceptions(having: Sequence[Given], sparing: Sequence[Given], subject: str) -> list[Condition]:
    """Empty unless they cover every sparing call. The values in the arrays then decide, and a
    condition that covers some would be a coincidence."""
    names = sorted({name for given in (*having, *sparing) for name in given})
    names.sort(key=lambda name: name != subject)
    arrays = {name for given in (*having, *sparing) for name in given if len(given[name]) > 1}
    likely = [name for name in names if name == subject or name not in arrays]
    return _covering(having, sparing, names, 1) or _covering(
        having, sparing, likely, MAX_CONDITIONS
    )


def _covering(
    having: Sequence[Given], sparing: Sequence[Given], names: list[str], most: int
) -> list[Condition]:
    found: list[Condition] = []
    left = list(sparing)
    while left and len(found) < most:
        options = [_only_in(left, having, name, trait) for name in names for trait in TRAITS]
        best = max(options, key=lambda one: sum(meets(given, one) for given in left), default=None)
        if best is None or not best["values"]:
            break
        found.append(best)
        left = [given for given in left if not meets(given, best)]
    return [] if left else found


def _only_in(these: Sequence[Given], those: Sequence[Given], name: str, trait: str) -> Condition:
    values = {value_of(given, name, trait) for given in these}
    values -= {value_of(given, name, trait) for given in those}
    return Condition(argument=name, trait=trait, values=sorted(values))
