"""`torch.Tensor(...)` left values uninitialised and used, or lost precision."""

from __future__ import annotations

from .._evidence import vocabulary as words
from .._evidence.events import How, Operation, Write
from .._evidence.values import Value
from . import fixes
from .base import Rule, at

_ARITHMETIC = words.listed("Add Sub Mult Div add_ sub_ div_ addcmul_ index_add_ scatter_add_")


class LegacyConstructor(Rule):
    name = "legacy-constructor"

    def operation(self, operation: Operation) -> None:
        result, callee = operation.result, operation.callee
        computes = callee is None or callee.package in (*words.ARRAY_PACKAGES, "builtins")
        for value in operation.reads if computes else ():
            for array in value.arrays():
                self._read(operation, array)
        if result is None or not words.is_legacy_constructor(callee):
            return
        if operation.sizes_only and result.allocation is not None:
            result.allocation.notes["uninitialised"] = result
            self.run.look_closer(operation.site)
        elif operation.arguments and result.numbers:
            self._precision(operation, operation.arguments[0], result)

    def before_write(self, write: Write) -> None:
        if write.how is How.UPDATE and write.name in _ARITHMETIC:
            self._read(Operation(write.site, [], 0), write.target)

    def write(self, write: Write) -> None:
        if write.target.allocation is not None:
            write.target.allocation.notes.pop("uninitialised", None)

    def _read(self, operation: Operation, array: Value) -> None:
        made: Value | None = (
            array.allocation.notes.get("uninitialised") if array.allocation else None
        )
        if made is None or made.layout is None or array.layout is None:
            return
        if made.version != array.version or (
            array.layout.region == made.layout.region and array.fingerprint != made.fingerprint
        ):
            return
        if operation.conversions and operation.result and operation.result.allocation:
            moved = operation.result  # a cast or a copy of nothing is still nothing
            if moved.layout and moved.layout.library == "torch" and moved.allocation:
                moved.allocation.notes["uninitialised"] = moved
                moved.site = made.site
                return
        if self.run.executions(made.site) > 1 and not self.run.writes_watched(made.clock):
            return
        site = made.site
        torch, sizes = fixes.module_name(site, "torch"), ", ".join(a.code for a in site.arguments)
        star = "*" if site.keywords[:1] == ("*",) else ""
        dtype = "" if array.layout.dtype == "float32" else f", dtype={torch}.{array.layout.dtype}"
        story = [
            at(
                site,
                "made",
                "integers are taken as a shape, and the memory is left as it was found",
            ),
            at(operation.site, "read", "before anything was written to it", self.run.stack()),
        ]
        fix = fixes.replace(site, f"{torch}.zeros({star}{sizes}{dtype})", needs="torch")
        if "int" in (array.layout.dtype or "") and len(site.arguments) == 1 and not star:
            fix = fixes.replace(site, f"{torch}.tensor([{sizes}]{dtype})", needs="torch")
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
            site, torch = operation.site, fixes.module_name(operation.site, "torch")
            dtype = "int64" if integers and "int" in (source.layout.dtype or "") else "float64"
            what = "integers" if integers else "distinct values"
            note = f"it casts to {result.layout.dtype}, which cannot hold these {what}"
            code = f"{torch}.as_tensor({source.site.code}, dtype={torch}.{dtype})"
            message = f"`{site.text}` changed the values of `{source.text}`"
            story = [at(site, "converted", note, self.run.stack())]
            self.report(site, message, story, fixes.replace(site, code, needs="torch"))
