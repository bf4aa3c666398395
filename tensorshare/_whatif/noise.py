"""What differs between runs of the unchanged program, and whether enough is left to compare.

Nothing is ignored for how it looks: only a position at which two unchanged runs have differed is.
Looks count for one thing. Times, ids and addresses are expected to vary, so they are no reason for
doubt. But if half of the other figures vary, or half of the weights, a change could hide there.
"""

from __future__ import annotations

import re

from .._model.outputs import TOKEN, Key, Source, is_a_figure
from .differences import WHOLE, Differences, Position, Run, between

ENDS_DIFFERENTLY = "it does not always end in the same way"
_UNIT = re.compile(r"[\d.]*([mµunkmg]?s|secs?|seconds?|min(ute)?s?|its?|[kmg]i?b|/)", re.I)
_INCIDENTAL = re.compile(
    r"time|took|elapsed|duration|\bpid\b|process|speed|\beta\b|\b[sf]ps\b|throughput|port\b", re.I
)
_CLOCK = re.compile(r"\d\d:\d\d")
_NEAR = 3  # words before a figure that may say what it is


def looks_incidental(words: list[str], number: int) -> bool:
    """As a time, a speed or a process id does."""
    before = " ".join(words[max(number - _NEAR, 0) : number])
    label = re.split(r"\d[\d.]* ", f"{before} ")[-1]
    has_a_unit = any(_UNIT.fullmatch(word) for word in words[number : number + 2])
    around = "".join(words[max(number - 2, 0) : number + 3])
    return has_a_unit or bool(_INCIDENTAL.search(label) or _CLOCK.search(around))


class Noise:
    def __init__(self, reference: Run) -> None:
        self.reference = reference
        self.positions: Differences = {}

    def hear(self, unchanged: Run) -> None:
        self.positions |= between(self.reference, unchanged)

    def covers(self, position: Position) -> bool:
        return position in self.positions or position._replace(word=WHOLE) in self.positions

    def without(self, differences: Differences) -> Differences:
        return {place: text for place, text in differences.items() if not self.covers(place)}

    def is_incidental(self, position: Position) -> bool:
        if position.key.source is not Source.OUTPUT or position.word < 0:
            return False
        line = self.reference.lines[position.key.test][position.line]
        return looks_incidental(TOKEN.findall(line), position.word)

    def doubt(self) -> str:
        """Why no verdict could be trusted, if that is so."""
        varying = {position.key for position in self.positions}
        if Key(Source.ENDING) in varying:
            return ENDS_DIFFERENTLY
        for source, what in (
            (Source.TEST, "the outcomes of its tests"),
            (Source.WEIGHTS, "its final weights"),
            (Source.VARIABLE, "its final arrays"),
        ):
            keys = [key for key in self.reference.values if key.source is source]
            if _is_half([key in varying for key in keys]):
                return f"{what} differ"
        if Source.OUTPUT in {key.source for key in varying} and _is_half(self._varying_output()):
            return "most of the figures that it prints differ"
        return ""

    def _varying_output(self) -> list[bool]:
        """Whole numbers are mostly counters, so they are asked only if there is nothing else."""
        decimals: list[bool] = []
        others: list[bool] = []
        for test, lines in self.reference.lines.items():
            for line, words in enumerate(map(TOKEN.findall, lines)):
                for number, word in enumerate(words):
                    if is_a_figure(word) and not looks_incidental(words, number):
                        position = Position(Key(Source.OUTPUT, test), line, number)
                        (decimals if "." in word else others).append(self.covers(position))
        return decimals or others


def _is_half(varying: list[bool]) -> bool:
    return any(varying) and 2 * sum(varying) >= len(varying)
