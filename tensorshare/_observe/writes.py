"""Writes: those that an operation announces by its form, and those that show only afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._analysis.layout import Trait
from .._analysis.overlap import indexed, overlaps
from .._evidence import vocabulary as words
from .._evidence.events import How, Operation, Write
from .._evidence.values import Handle, Link, Past, Sort, Value
from . import contents
from .probe import Execution, Probe

MAX_PAST = 8
_PLAIN_ARITHMETIC = ("ndarray", "Tensor", "Parameter")  # a subclass may compute otherwise
_WRITING_PACKAGES = ("torch", "numpy", "random", "_io", "socket")


def _writable(value: Value | None) -> bool:
    layout = value.layout if value and value.sort is Sort.ARRAY else None
    return bool(layout and layout.trait is not Trait.IMMUTABLE)


def announce(
    operation: Operation, target: Value, index: Value | None, how: How, operands: list[Value]
) -> Iterator[Write]:
    if not _writable(target) or target.layout is None:
        return
    layout = target.layout
    if index is not None and index.masks:
        how = How.MASKED
    elif index is not None and index.plain is not None and layout.library != "pandas":
        basic = index.plain if type(index.plain) is tuple else (index.plain,)
        layout = indexed(layout, basic) or layout
    write = Write(operation.site, target, layout, how, operation.name, operands)
    write.index = index
    if target.fingerprint is not None:
        write.before = contents.fingerprint(layout)
        _predict(write)
    yield write


def _predict(write: Write) -> None:
    """Where a source lies in the target's allocation, work out now what should arrive."""
    gathers = write.index is not None and write.index.members
    if gathers and write.index and write.how is How.UPDATE:
        arrays = [m.layout for m in write.index.members if m.layout and m.fingerprint is not None]
        write.repeats = len(arrays) == len(write.index.members) and contents.has_repeats(arrays)
    if write.name == "shuffle":
        write.expected = contents.distinct_rows(write.layout)
    elif len(write.operands) == 1 and not gathers and write.target.type in _PLAIN_ARITHMETIC:
        (source,) = write.operands
        if source.allocation is not write.target.allocation or source.fingerprint is None:
            return
        assert source.layout is not None
        if contents.fingerprint(source.layout) != source.fingerprint:
            write.arrived = False  # an earlier store of this statement has overwritten it
        elif source.layout.region != write.layout.region and overlaps(source.layout, write.layout):
            write.expected = contents.predicted(write.name, write.layout, source.layout)


def store_kind(execution: Execution, target: Value, stored: Value | None) -> How:
    """A store is an update if its right side was computed from the same elements."""
    if stored is None or stored.allocation is target.allocation:
        return How.STORE
    for site, value in execution.values.items():
        inside = stored.site.span[:2] <= site.span[:2] and site.span[2:] <= stored.site.span[2:]
        if inside and value.allocation is target.allocation is not None:
            return How.UPDATE
    return How.STORE


def announced_by_call(operation: Operation) -> Iterator[Write]:
    callee, name = operation.callee, operation.name
    if callee is None or callee.package not in _WRITING_PACKAGES:
        return
    operands = list(operation.arguments)
    out = operation.keywords.get("out")
    if out is not None and out.sort is Sort.ARRAY:
        operands += [operation.receiver] if operation.receiver else []
        reads_itself = any(value.allocation is out.allocation for value in operands)
        yield from announce(
            operation, out, None, How.UPDATE if reads_itself else How.STORE, operands
        )
        return
    if name in words.FILLERS:
        how = How.STORE
    elif name in words.MASKED_WRITERS:
        how = How.MASKED
    elif name in words.UPDATERS and callee.package != "torch":
        if name in ("sort", "partition") and not _writable(operation.receiver):
            return  # numpy.sort returns a copy; only the method is in place
        how = How.UPDATE
    elif callee.package == "torch" and name.endswith("_") and not name.endswith("__"):
        if name in words.METADATA_IN_PLACE or name.startswith("clip_grad"):
            return
        how = How.UPDATE
    else:
        return
    target = operation.receiver if _writable(operation.receiver) else None
    if target is None and operands:
        target = operands.pop(0)
    if target is not None:
        operands += operation.keywords.values()
        for array in target.arrays():
            yield from announce(operation, array, None, how, operands)


def complete(probe: Probe, write: Write, result: Any) -> None:
    write.after = probe.fingerprint(write.target, write.layout, result)
    if write.after is None or write.expected is None:
        return
    if write.name == "shuffle":
        whole = (write.layout.shape or (0,))[0] <= contents.MAX_ROWS
        rows = contents.distinct_rows(write.layout) or 0
        write.rows_lost = rows < (write.expected if whole else 0.9 * write.expected)
    else:
        write.arrived = contents.holds(write.layout, write.expected)


def discovered(probe: Probe, operation: Operation, result: Any) -> Iterator[Write]:
    """Compare each input with what it was. Looking again also notices memory that has moved."""
    announced = [write.target.allocation for write in operation.writes]
    for value in operation.inputs:
        if not value.arrays() or (value.sort is Sort.MODULE and operation.name == "forward"):
            continue
        now = probe.again(value, result)
        later = {array.key: array for array in now.arrays()} if now else {}
        for array in value.arrays():
            allocation, layout, seen = array.allocation, array.layout, later.get(array.key)
            if seen is not None and array.requires_grad and not seen.requires_grad:
                operation.unflagged += (array,) if seen.object_id == array.object_id else ()
            if allocation is None or layout is None or allocation in announced:
                continue
            if allocation.writes and allocation.writes[-1].clock > array.clock:
                continue  # a statement inside the call, or an argument after it, was seen to write
            if seen is None:
                after = probe.fingerprint(array, layout) if array is value else None
            elif (
                seen.allocation is allocation
                and seen.layout
                and seen.layout.region == layout.region
            ):
                after = seen.fingerprint
            else:
                continue
            differs = None not in (after, array.fingerprint) and after != array.fingerprint
            if differs or (seen is not None and seen.version != array.version):
                array.origin = array.origin or value.origin
                write = Write(operation.site, array, layout, How.HIDDEN, operation.name, [])
                write.before, write.after = array.fingerprint, after
                first = next(v for v in operation.inputs if v.sort is not Sort.MODULE or v is value)
                made = operation.result.allocation if operation.result else None
                write.returned = made is allocation and (value is first or not first.arrays())
                yield write


def record(write: Write) -> None:
    """Leave the write on its allocation, and on the names that it was made through."""
    target, allocation = write.target, write.target.allocation
    if allocation is not None:
        past = (write.before, target.version, write.sequence, write.stack)
        remember(allocation, Past(write.site, write.layout, write.clock, *past))
    if write.how is How.HIDDEN and not write.changed:
        return  # only the version rose, perhaps through another of the call's inputs
    for step in target.lineage():
        if isinstance(step, Handle):
            step.written = True
            if step.link is Link.NAME and isinstance(step.parent, Handle):
                break  # after `b = a`, a write to `b` is not one that was meant for `a`


def remember(allocation: Any, past: Past) -> None:
    allocation.writes[:] = [*allocation.writes[1 - MAX_PAST :], past]
    allocation.written += 1
