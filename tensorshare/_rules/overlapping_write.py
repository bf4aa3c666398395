"""The source and target of a write overlap, or the target's own elements do."""

from __future__ import annotations

from .._analysis.layout import Layout
from .._analysis.overlap import overlaps, overlaps_itself
from .._evidence.events import How, Operation, Write
from .._evidence.source import Kind
from .._evidence.values import Link, Sort
from . import fixes
from .base import Rule, at

_PRODUCTS = ("mm", "bmm", "matmul", "mv")


def _repeats(layout: Layout) -> int:
    """How many indices name each element through strides of zero."""
    count = 1
    for length, step in zip(layout.shape or (), layout.byte_strides or (), strict=False):
        count *= length if step == 0 else 1
    return count


class OverlappingWrite(Rule):
    name = "overlapping-write"

    def write(self, write: Write) -> None:
        if self.has_reported(write.site):
            return
        target = write.target.site
        if write.rows_lost:
            note = "it swaps two rows through a view, which copies one over the other"
            story = [at(write.site, "written", note, write.stack)]
            self.report(write.site, f"shuffling `{target.text}` lost rows", story, _shuffle(write))
        elif write.arrived is False or self._multiplies_into_its_input(write):
            source = next(o for o in write.operands if o.allocation is write.target.allocation)
            note = f"`{source.site.text}` was overwritten while it was still being read"
            message = f"source and target of the write to `{target.text}` overlap"
            story = [at(write.site, "written", note, write.stack)]
            self.report(write.site, message, story, fixes.copy_value(source))
        elif write.repeats and write.name in ("Add", "Sub") and write.changed:
            note = "a position that the index names twice is updated once"
            message = f"the index into `{target.text}` repeats, so updates are lost"
            story = [at(write.site, "written", note, write.stack)]
            self.report(write.site, message, story, _accumulate(write), "warning")
        elif write.changed:
            self._into_repeated_elements(write)

    def _multiplies_into_its_input(self, write: Write) -> bool:
        return (
            write.name in _PRODUCTS
            and write.layout.library == "torch"
            and any(
                operand.layout is not None and overlaps(operand.layout, write.layout)
                for operand in write.operands
            )
        )

    def _into_repeated_elements(self, write: Write) -> None:
        steps = list(write.target.lineage())
        repeated = [s for s in steps if s.layout and s.layout.address and overlaps_itself(s.layout)]
        if repeated and repeated[-1].layout:
            step, layout = repeated[-1], repeated[-1].layout
            constant = write.how is not How.UPDATE and all(
                o.sort is Sort.NUMBERS for o in write.operands
            )
            if constant and _repeats(write.layout) == _repeats(layout):
                return  # every index of each element was given the same value
            note = f"strides {layout.strides} give several indices the same memory"
            fix = fixes.copy_at(step.site, layout.library)
        else:
            allocation = write.target.allocation
            made = allocation.notes.get("repeated in") if allocation else None
            if made not in steps or not any(s.link is Link.ITEM for s in steps):
                return
            step, note = made, "every entry is the same array"
            fix = fixes.Fix("make a new array for each entry, in a comprehension")
        story = [at(step.site, "shared", note), at(write.site, "written", stack=write.stack)]
        message = f"the write to one part of `{write.target.site.text}` changed the others"
        self.report(write.site, message, story, fix)

    def operation(self, operation: Operation) -> None:
        result = operation.result
        if operation.name in ("Mult", "fromkeys") and result and len(result.members) > 1:
            first = result.members[0]
            if first.allocation and sum(m.object_id == first.object_id for m in result.members) > 1:
                first.allocation.notes["repeated in"] = result.origin


def _shuffle(write: Write) -> fixes.Fix:
    site, rows = write.site, fixes.operand(write.target.site)
    if write.layout.library == "numpy":
        numpy = fixes.module_name(site, "numpy")
        return fixes.replace(site, f"{numpy}.random.shuffle({rows})", needs="numpy")
    torch = fixes.module_name(site, "torch")
    return fixes.replace(
        site, f"{rows}.copy_({rows}[{torch}.randperm(len({rows}))])", needs="torch"
    )


def _accumulate(write: Write) -> fixes.Fix:
    site, place = write.site, write.site.target
    if place is None or place.index is None or site.kind is not Kind.UPDATE:
        return fixes.Fix("accumulate with numpy.add.at or index_put_(..., accumulate=True)")
    target, index, amount = write.target.site.code, place.index.code, site.arguments[0].code
    if write.layout.library == "numpy":
        ufunc = f"{fixes.module_name(site, 'numpy')}.{'add' if write.name == 'Add' else 'subtract'}"
        index = f"({index})" if place.index.kind is Kind.INDEX else index
        return fixes.replace(site, f"{ufunc}.at({target}, {index}, {amount})", needs="numpy")
    torch, sign = fixes.module_name(site, "torch"), "" if write.name == "Add" else "-"
    values = f"{sign}{torch}.as_tensor({amount}, dtype={target}.dtype)"
    code = f"{target}.index_put_(({index},), {values}, accumulate=True)"
    return fixes.replace(site, code, needs="torch")
