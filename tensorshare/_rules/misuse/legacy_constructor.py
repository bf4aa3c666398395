"""`torch.Tensor(...)` left values uninitialised and used, or lost precision."""

from __future__ import annotations

from typing import NamedTuple

from ..._fixes import edits
from ..._model import vocabulary as words
from ..._model.layout import Layout
from ..._model.source import Site
from ..._trace.allocations import How, Notes
from ..._trace.events import Observation, Operation, Write
from ..._trace.values import Value
from ..base import Rule, at

_ARITHMETIC = words.listed("Add Sub Mult Div add_ sub_ div_ addcmul_ index_add_ scatter_add_")


class Blank(NamedTuple):
    """Memory as the constructor left it."""

    site: Site
    layout: Layout
    version: int | None
    fingerprint: int | None
    clock: int


class LegacyConstructor(Rule):
    name = "legacy-constructor"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._blank = Notes[Blank]()

    def operation(self, operation: Operation) -> None:
        result, callee = operation.result, operation.callee
        computes = callee is None or callee.package in (*words.ARRAY_PACKAGES, "builtins")
        for value in operation.reads if computes else ():
            for array in value.arrays():
                self._read(operation, array)
        if result is None or not words.is_legacy_constructor(callee):
            return
        if operation.sizes_only and result.allocation is not None:
            self._note_blank(operation.site, result)
            self.sampler.look_closer(operation.site)
        elif operation.arguments and result.numbers:
            self._precision(operation, operation.arguments[0], result)

    def write(self, write: Write) -> None:
        if write.how is How.UPDATE and write.name in _ARITHMETIC and write.target.allocation:
            self._report_if_blank(write.site, write.target)
        self._blank.pop(write.target.allocation)

    def _note_blank(self, site: Site, value: Value) -> None:
        if value.layout is not None:
            content = self.run.fingerprint(value.layout)
            blank = Blank(site, value.layout, value.version, content, value.clock)
            self._blank.put(value.allocation, blank)

    def _read(self, operation: Operation, array: Value) -> None:
        made, result = self._blank.get(array.allocation), operation.result
        if made is None or array.allocation is None:
            return
        if array.allocation.is_alive and made.fingerprint != self.run.fingerprint(made.layout):
            return  # by a write that was not inspected
        if operation.conversions and result and result.layout and result.layout.library == "torch":
            if made.version == array.version:  # a cast or a copy of nothing is still nothing
                self._note_blank(made.site, result)
        else:
            self._report_if_blank(operation.site, array)

    def _report_if_blank(self, reader: Site, array: Value) -> None:
        made = self._blank.get(array.allocation)
        if made is None or array.layout is None or made.version != array.version:
            return
        if self.sampler.executions(made.site) > 1 and not self.sampler.writes_watched(made.clock):
            return
        site = made.site
        torch = edits.module_name(site, "torch")
        prefixes = [{None: "", "*": "*", "**": "**"}.get(k, f"{k}=") for k in site.keywords]
        sizes = ", ".join(p + a.code for p, a in zip(prefixes, site.arguments, strict=True))
        dtype = "" if array.layout.dtype == "float32" else f", dtype={torch}.{array.layout.dtype}"
        story = [
            at(
                site,
                "made",
                "integers are taken as a shape, and the memory is left as it was found",
            ),
            at(reader, "read", "before anything was written to it", self.run.stack()),
        ]
        fix = edits.replace(site, f"{torch}.zeros({sizes}{dtype})")
        if "int" in (array.layout.dtype or "") and prefixes == [""]:
            fix = edits.replace(site, f"{torch}.tensor([{sizes}]{dtype})")
        self.report(site, f"`{site.text}` was used uninitialised", story, fix)

    def _precision(self, operation: Operation, source: Value, result: Value) -> None:
        before, after = source.numbers, result.numbers
        if not before or not after or len(before) != len(after) or not result.layout:
            return
        if "float" not in (result.layout.dtype or "") or source.layout is None:
            return
        pairs = [(old, new) for old, new in zip(before, after, strict=True) if old == old]
        integers = any(type(old) is int and old != new for old, new in pairs)
        distinct, left = len({old for old, _ in pairs}), len({new for _, new in pairs})
        spread = max((abs(old - new) for old, new in pairs), default=0)
        if integers or (left < distinct and spread > 1e-3):
            site, torch = operation.site, edits.module_name(operation.site, "torch")
            dtype = "int64" if integers and "int" in (source.layout.dtype or "") else "float64"
            what = "integers" if integers else "distinct values"
            note = f"it casts to {result.layout.dtype}, which cannot hold these {what}"
            code = f"{torch}.as_tensor({source.site.code}, dtype={torch}.{dtype})"
            message = f"`{site.text}` changed the values of `{source.text}`"
            story = [at(site, "converted", note, self.run.stack())]
            self.report(site, message, story, edits.replace(site, code))
