"""The source and target of a write overlap, or the target's own elements do."""

from __future__ import annotations

import ast

from ..._fixes import edits
from ..._model import syntax
from ..._model.layout import Layout
from ..._model.overlap import overlaps, overlaps_itself
from ..._model.source import Kind, Site
from ..._trace.allocations import How, Notes
from ..._trace.events import Observation, Operation, Write
from ..._trace.references import Link
from ..._trace.values import Sort
from ..base import Rule, at

_PRODUCTS = ("mm", "bmm", "matmul", "mv")


def _repeats(layout: Layout) -> int:
    """How many indices name each element through strides of zero."""
    count = 1
    for length, step in zip(layout.shape or (), layout.byte_strides or (), strict=False):
        count *= length if step == 0 else 1
    return count


class OverlappingWrite(Rule):
    name = "overlapping-write"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._repeated_at = Notes[Site]()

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
            fix = edits.copy_value(source)._replace(parts_at=None)  # the operand is only read
            self.report(write.site, message, story, fix)
        elif write.repeats and write.name in ("Add", "Sub") and write.changed:
            note = "a position that the index names twice is updated once"
            message = f"the index into `{target.text}` repeats, so updates are lost"
            story = [at(write.site, "written", note, write.stack)]
            self.report(write.site, message, story, _accumulate(write), "warning")
        elif write.changed is not False:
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
        if not steps:
            return
        views = (step for step in steps if step.link is Link.VIEW or step.link is Link.CALL)
        repeated = [s for s in (*views, steps[-1]) if s.layout and overlaps_itself(s.layout)]
        if repeated and repeated[-1].layout:
            step, layout = repeated[-1], repeated[-1].layout
            constant = write.how is not How.UPDATE and all(
                o.sort is Sort.NUMBERS for o in write.operands
            )
            if constant and _repeats(write.layout) == _repeats(layout):
                return  # every index of each element was given the same value
            note = f"strides {layout.strides} give several indices the same memory"
            fix = edits.copy_at(step.site, layout.library)
            if any(other.site is step.site and other.given for other in steps):  # one of several
                fix = edits.Fix(f"copy `{write.target.site.text}` before it is written")
        else:
            made = self._repeated_at.get(write.target.allocation)
            entries = [s for s in steps if s.site is made and s.link is Link.KEEP] if made else []
            if not entries:
                return
            step, note = entries[0], "every entry is the same array"
            fix = edits.Fix("make a new array for each entry, in a comprehension")
        story = [at(step.site, "shared", note), at(write.site, "written", stack=write.stack)]
        message = f"the write to one part of `{write.target.site.text}` changed the others"
        self.report(write.site, message, story, fix)

    def wants(self, site: Site) -> bool:
        return site.name in ("Mult", "fromkeys")

    def operation(self, operation: Operation) -> None:
        result = operation.result
        if result and len(result.members) > 1:
            first = result.members[0]
            if first.allocation and sum(m.object_id == first.object_id for m in result.members) > 1:
                self._repeated_at.put(first.allocation, operation.site)


def _shuffle(write: Write) -> edits.Fix:
    site, rows = write.site, edits.operand(write.target.site)
    if write.layout.library == "numpy":
        numpy = edits.module_name(site, "numpy")
        return edits.replace(site, f"{numpy}.random.shuffle({rows})")
    torch = edits.module_name(site, "torch")
    return edits.replace(site, f"{rows}.copy_({rows}[{torch}.randperm(len({rows}))])")


def _accumulate(write: Write) -> edits.Fix:
    site, place = write.site, write.site.target
    if place is None or place.index is None or site.kind is not Kind.UPDATE:
        return edits.Fix("accumulate with numpy.add.at or index_put_(..., accumulate=True)")
    target, index = edits.operand(write.target.site), place.index.code
    amount = edits.argument(site.arguments[0])
    node = syntax.tree_of(site.source).by_span[place.index.span]
    has_slices = any(isinstance(part, ast.Slice) for part in getattr(node, "elts", ()))
    if write.layout.library == "numpy":
        numpy = edits.module_name(site, "numpy")
        ufunc = f"{numpy}.{'add' if write.name == 'Add' else 'subtract'}"
        index = f"{numpy}.s_[{index}]" if has_slices else edits.argument(place.index)
        return edits.replace(site, f"{ufunc}.at({target}, {index}, {amount})")
    if has_slices:
        return edits.Fix("accumulate with index_add_, along the dimension that is indexed")
    torch, sign = edits.module_name(site, "torch"), "" if write.name == "Add" else "-"
    values = f"{sign}{torch}.as_tensor({amount}, dtype={target}.dtype)"
    indices = f"({index},)" if place.index.kind is not Kind.INDEX else f"({index.strip()})"
    parts = write.index.members if write.index else ()
    if any(part.layout is None or part.layout.library != "torch" for part in parts):
        indices = f"tuple(map({torch}.as_tensor, {indices}))"
    code = f"{target}.index_put_({indices}, {values}, accumulate=True)"
    return edits.replace(site, code)
