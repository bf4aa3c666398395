"""The bytes of each stretch of the program, from the executions that were measured to all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._model.copies import Way


class Line(NamedTuple):
    file: str
    number: int


class Source(NamedTuple):
    """What made some bytes."""

    line: Line
    expression: str
    way: Way
    operator: str = ""
    argument: str = ""  # the program's own array that it copied, where that is known
    option: str = ""  # with which it would work in place


@dataclass(slots=True)
class Stretch:
    """The code between two events, which runs as often as one of them comes."""

    executions: Callable[[], int]
    measured: int = 0
    first: Counter[Source] = field(default_factory=Counter)
    later: Counter[Source] = field(default_factory=Counter)

    def add(self, sizes: Counter[Source]) -> None:
        (self.later if self.measured else self.first).update(sizes)
        self.measured += 1

    def estimates(self) -> Iterator[tuple[Source, int, bool]]:
        """Any other execution counts as the mean of all but the first, which may set things up."""
        others = max(self.executions() - self.measured, 0)
        typical, of = (self.later, self.measured - 1) if self.measured > 1 else (self.first, 1)
        for source, size in (self.first + self.later).items():
            guessed = typical[source] * others // of
            yield source, size + guessed, guessed > 0


class Total(NamedTuple):
    source: Source
    size: int
    is_estimate: bool


def totals(stretches: list[Stretch]) -> list[Total]:
    sizes: Counter[Source] = Counter()
    estimated = set()
    for stretch in stretches:
        for source, size, is_estimate in stretch.estimates():
            sizes[source] += size
            estimated |= {source} if is_estimate else set()
    return [Total(source, size, source in estimated) for source, size in sizes.most_common()]
