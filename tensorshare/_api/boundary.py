"""One call seen from outside: each argument against each returned value, and what changed."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._analysis.context.arguments import Argument, Depth, look_inside
from .._audit.calls import Call
from .._audit.cases import case_of
from .._backends.compare import Item, compare_items, related_pairs
from .._backends.passive import is_module
from .._capture import Capture
from .._instrument.units import nested_code
from .._model.comparison import Comparison
from .._model.definitions import Definition
from .._model.effects import declared_by
from .._model.verdicts import GRADIENT_ORDER, MEMORY_ORDER, Gradient, Memory

MAX_PARTS = 8  # a module, or a container with more arrays, is reported as one


class Crossing(NamedTuple):
    argument: str
    result: str
    comparison: Comparison

    @property
    def memory(self) -> Memory:
        return self.comparison.memory

    @property
    def gradient(self) -> Gradient:
        return self.comparison.gradient


class Outcome(NamedTuple):
    crossings: tuple[Crossing, ...]
    mutated: tuple[str, ...]
    unknown: tuple[str, ...] = ()  # too large to search, or on a GPU, and not seen to change

    @property
    def key(self) -> tuple[Any, ...]:
        return *((c.argument, c.result, c.memory, c.gradient) for c in self.crossings), self.mutated


def _parts(name: str, obj: Any, items: list[Item]) -> list[tuple[str, list[Item]]]:
    as_one = len(items) > MAX_PARTS or (items and is_module(obj))
    return [(name, items)] if as_one else [(name + item.path, [item]) for item in items]


def _closest(sources: list[Item], results: list[Item]) -> Comparison:
    pairs = list(related_pairs(sources, results))
    tracked = [a for a in sources if a.layout.requires_grad][-MAX_PARTS:]
    pairs += [(a, b) for a in tracked for b in results[:MAX_PARTS]]
    found = [compare_items(a, b) for a, b in {(id(a), id(b)): (a, b) for a, b in pairs}.values()]
    gradient = min((one.gradient for one in found), key=GRADIENT_ORDER.index)
    best = min(found, key=lambda c: (MEMORY_ORDER.index(c.memory), c.gradient is not gradient))
    best.gradient = gradient
    return best


def definition_of(function: Any, parameters: list[str], is_a_method: bool) -> Definition:
    """From the live function, which need have no source text."""
    inner = inspect.unwrap(getattr(function, "__func__", function))
    code = getattr(inner, "__code__", None)
    name = getattr(function, "__qualname__", type(function).__name__).replace(".<locals>", "")
    steps = (step for one in (nested_code(code) if code else ()) for step in dis.Bytecode(one))
    has_a_receiver = is_a_method or parameters[:1] in (["self"], ["cls"])
    gathers = code is not None and code.co_flags & inspect.CO_VARKEYWORDS
    return Definition(
        name=name,
        line=code.co_firstlineno if code else 0,
        parameters=parameters,
        receiver=parameters[0] if parameters and has_a_receiver else "",
        keywords=parameters[-1] if parameters and gathers else "",
        held=parameters,
        resumed=parameters,
        globals=sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"}),
        declared=declared_by(name.rpartition(".")[2], inspect.getdoc(function) or "", set()),
        is_generator=inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner),
    )


class Decorated(NamedTuple):
    """What each call of a decorated function is judged with."""

    definition: Definition
    module: Mapping[str, object]
    words: frozenset[str]
    depth: Depth


class WrappedCall:
    """A call as an audit sees it, with a table besides. It lives no longer than its arguments."""

    def __init__(self, function: Decorated, arguments: dict[str, Any], capture: Capture) -> None:
        definition, module, words, depth = self._function = function
        self._arguments = arguments
        case = case_of(arguments, definition, words)
        self.audited = Call(definition, arguments, module, depth, capture, case)
        self._receiver = None
        if definition.receiver in arguments:
            self._receiver = Argument(arguments[definition.receiver], depth, capture)

    def outcome(self, results: tuple[object, ...]) -> Outcome:
        """It has no results if it raised."""
        self.audited.results = results
        self.audited.end(self._arguments, self._function.module)
        mutated: list[str] = []
        unknown: list[str] = []
        for name, argument in self._ended().items():
            paths = argument.changed
            mutated += [name + path for path in paths] if len(paths) <= MAX_PARTS else [name]
            unknown += [name] if argument.is_unsure and not paths else []
        crossings = self._crossings(results[0] if results else None)
        return Outcome(tuple(crossings), tuple(mutated), tuple(unknown))

    def _ended(self) -> dict[str, Argument]:
        definition = self._function.definition
        found = {}
        if self._receiver is not None:
            self._receiver.end(self._arguments[definition.receiver])
            found[definition.receiver] = self._receiver
        for name, argument in self.audited.arguments.items():
            found[name if name in self._arguments else f"{definition.keywords}[{name!r}]"] = (
                argument
            )
        return found

    def _crossings(self, result: object) -> Iterator[Crossing]:
        def parts(name: str, obj: object) -> list[tuple[str, list[Item]]]:
            in_order = self._function.depth._replace(is_by_level=False)
            return _parts(name, obj, look_inside(obj, in_order).items)

        results = parts("result", result)
        for name, obj in self._arguments.items():
            for argument, sources in parts(name, obj):
                for returned, made in results:
                    yield Crossing(argument, returned, _closest(sources, made))
