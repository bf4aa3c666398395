"""What a call can do to its caller's arrays, and how a function can say that it means to."""

from __future__ import annotations

import enum
import re

from . import vocabulary


class EffectKind(enum.StrEnum):
    """The likeliest to surprise a caller comes first."""

    CHANGES = "changes"
    RETURNS_ALIAS = "returns-alias"
    KEEPS = "keeps"
    RETURNS_STATE = "returns-state"
    CUTS = "cuts"


BY_NAME, BY_DOCSTRING, BY_DECORATOR = "its name", "its docstring", "its decorator"
GRAD_SWITCHES = frozenset(("no_grad", "inference_mode"))

WRITES = re.compile(
    r"\b(in[- _]?place|overwrit(es?|ten|ing)|mutat(e[sd]?|ing)|(is|are|be) modified|modifies)\b",
    re.I,
)
_SHARES = re.compile(r"\b(a view|views? (of|on|into)|shares? .{0,20}(memory|data|storage))\b", re.I)
_SPARES_A_COPY = re.compile(r"\b(no copy|not (a copy|copied)|without copying|by reference)\b", re.I)
_CUTS = re.compile(r"\b(detach(e[sd])?|no_grad|stop[- _]gradients?)\b", re.I)
_HAS_NO_GRADIENT = re.compile(r"\b(no gradients?|not differentiable|non-?differentiable)\b", re.I)
_HEDGES = re.compile(r"\b(not|never|if|whether|unless|without)\b", re.I)
_SHARING_KINDS = (EffectKind.RETURNS_ALIAS, EffectKind.KEEPS, EffectKind.RETURNS_STATE)
_CUTTING_WORDS = frozenset(("detach", "detached", "numpy", "item"))


def _asserts(pattern: re.Pattern[str], docstring: str) -> bool:
    """In a sentence that neither denies it nor makes it depend on something."""
    if not pattern.search(docstring):
        return False
    sentences = re.split(r"\.\s|\n\s*\n", docstring)
    return any(pattern.search(one) and not _HEDGES.search(one) for one in sentences)


def docstring_says_in_place(docstring: str) -> bool:
    return _asserts(WRITES, docstring)


def name_says_in_place(name: str) -> bool:
    is_marked = name.endswith("_") and not name.endswith("__")
    is_operator = name.startswith("__") and name.strip("_") in vocabulary.IN_PLACE_OPERATORS
    return is_marked or is_operator or vocabulary.says_in_place(name)


def declared_by(name: str, docstring: str, decorators: set[str]) -> dict[str, str]:
    """The kinds of effect that a function owns up to, each with the way in which it does."""
    found: dict[str, str] = {}
    if _asserts(_SHARES, docstring) or _SPARES_A_COPY.search(docstring):
        found |= dict.fromkeys(_SHARING_KINDS, BY_DOCSTRING)
    if _asserts(_CUTS, docstring) or _HAS_NO_GRADIENT.search(docstring):
        found[EffectKind.CUTS] = BY_DOCSTRING
    writing_kinds = EffectKind.CHANGES, EffectKind.RETURNS_ALIAS  # such a function hands it back
    if docstring_says_in_place(docstring):
        found |= dict.fromkeys(writing_kinds, BY_DOCSTRING)
    if name_says_in_place(name):
        found |= dict.fromkeys(writing_kinds, BY_NAME)
    words = set(vocabulary.words_of(name))
    if "view" in words:
        found |= dict.fromkeys(_SHARING_KINDS, BY_NAME)
    if words & _CUTTING_WORDS:
        found[EffectKind.CUTS] = BY_NAME
    if decorators & GRAD_SWITCHES:
        found[EffectKind.CUTS] = BY_DECORATOR
    return found
