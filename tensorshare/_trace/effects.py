"""What an audited call did to its caller's arrays."""

from __future__ import annotations

from typing import NamedTuple

from .._capture import Block
from .._model.effects import EffectKind
from .._model.source import Site


class Effect(NamedTuple):
    kind: EffectKind
    subject: str  # a parameter; for `returns-state`, an attribute or a global variable
    part: str = ""  # the first step into the subject, as `.grad` or `[*]`
    holder: str = ""  # for `keeps`, where it is kept
    site: Site | None = None  # the statement that did it, if that was seen
    block: Block | None = None


class Case(NamedTuple):
    """What a call was given, in words."""

    given: dict[str, list[str]]  # the traits of each argument
    permit: str  # an option that allows it to use its input up, as `copy=False`


UNKNOWN_CASE = Case({}, "")  # of a call that is known only by its write


class Sighting(NamedTuple):
    function: Site  # its `def`
    effect: Effect
    case: Case
    is_outermost: bool  # such a call is looked at in every run, whatever the order of the tests
