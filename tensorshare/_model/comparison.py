"""The result of `compare`, and how it displays."""

from __future__ import annotations

from dataclasses import dataclass, field

from . import consequences
from .layout import PUBLIC_FIELDS, Layout
from .naming import CallPlace, arguments_at
from .verdicts import Gradient, Memory

_OF_GRADIENTS = ("requires_grad", "is_leaf", "grad_fn")


@dataclass(slots=True)
class Comparison:
    """What a result has in common with its source. Holds no reference to either."""

    memory: Memory
    gradient: Gradient
    reason: str
    source: Layout
    result: Layout
    _call: CallPlace | None = field(default=None, compare=False)

    def _rows(self) -> list[list[str]]:
        def cell(layout: Layout, name: str) -> str:
            value = getattr(layout, name)
            return "-" if value is None else hex(value) if name == "address" else str(value)

        names = [one for one in PUBLIC_FIELDS if self._has_gradients or one not in _OF_GRADIENTS]
        return [[name, cell(self.source, name), cell(self.result, name)] for name in names]

    @property
    def _has_gradients(self) -> bool:
        return self.gradient is not Gradient.UNTRACKED or bool(self.result.requires_grad)

    @property
    def _rests_on_layouts(self) -> bool:
        """Strides have forced a copy, or the two take different parts of one allocation."""
        source, result = self.source, self.result
        if source.address is None or result.address is None:
            return False
        if self.memory is Memory.COPIED:
            is_alike = (source.dtype, source.device) == (result.dtype, result.device)
            return is_alike and not source.contiguous
        return source.region != result.region or source.dtype != result.dtype

    def _headline(self) -> str:
        return f"memory {self.memory}, gradient {self.gradient}: {self.reason}"

    def _names(self) -> list[str]:
        return arguments_at(self._call, ["source", "result"])

    def _consequence(self, source: str, result: str) -> str:
        memory = consequences.of_memory(self.memory, (self.source, self.result), source, result)
        if not self._has_gradients:
            return memory
        return f"{memory} {consequences.of_gradient(self.gradient, source, result)}"

    def _told(self, source: str, result: str, *, with_table: bool = True) -> str:
        from tabulate import tabulate

        lines = [self._consequence(source, result), self._headline()]
        if with_table:
            lines.append(tabulate(self._rows(), ["", source, result], disable_numparse=True))
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self._consequence(*self._names())}\n({self._headline()})"

    def __str__(self) -> str:
        return self._told(*self._names(), with_table=self._rests_on_layouts)

    def _repr_html_(self) -> str:
        from html import escape

        from tabulate import tabulate

        from .picture import draw

        source, result = self._names()
        table = tabulate(self._rows(), ["", source, result], "html", disable_numparse=True)
        picture = draw([(source, self.source), (result, self.result)])
        consequence = escape(self._consequence(source, result).replace("`", ""))
        return (
            f"<div><p><b>{consequence}</b><br>{escape(self._headline())}</p>{picture}{table}</div>"
        )
