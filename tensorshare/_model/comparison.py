"""The result of `compare`, and how it displays."""

from __future__ import annotations

from dataclasses import dataclass

from .layout import PUBLIC_FIELDS, Layout
from .verdicts import Gradient, Memory


@dataclass(slots=True)
class Comparison:
    """What a result has in common with its source. Holds no reference to either."""

    memory: Memory
    gradient: Gradient
    reason: str
    source: Layout
    result: Layout

    def _rows(self) -> list[list[str]]:
        def cell(layout: Layout, name: str) -> str:
            value = getattr(layout, name)
            return "-" if value is None else hex(value) if name == "address" else str(value)

        return [[name, cell(self.source, name), cell(self.result, name)] for name in PUBLIC_FIELDS]

    def _headline(self) -> str:
        return f"memory {self.memory}, gradient {self.gradient}: {self.reason}"

    def __repr__(self) -> str:
        return f"<Comparison {self._headline()}>"

    def __str__(self) -> str:
        from tabulate import tabulate

        table = tabulate(self._rows(), ["", "source", "result"], disable_numparse=True)
        return f"{self._headline()}\n{table}"

    def _repr_html_(self) -> str:
        from html import escape

        from tabulate import tabulate

        from .picture import draw

        table = tabulate(self._rows(), ["", "source", "result"], "html", disable_numparse=True)
        picture = draw([("source", self.source), ("result", self.result)])
        return f"<div><p><b>{escape(self._headline())}</b></p>{picture}{table}</div>"
