"""Which bytes an operation has touched, and whether the host did so or a stream will.

An array that is passed to a call may only be stored, or asked for its shape. So an input counts as
read only where the call shows that it did some work: it made data, wrote some, or waited.
"""

from __future__ import annotations

from typing import NamedTuple

from ..._model import vocabulary as words
from ..._model.layout import Layout
from ..._model.overlap import is_dense
from ..._model.source import Kind
from ..._system import cuda
from ..._trace.allocations import How
from ..._trace.events import Operation
from ..._trace.values import Sort, Value
from ..aliasing.indexing import selected

_COPIES = words.listed("to cuda type copy_ _foreach_copy_")  # those that take `non_blocking`
# They read, and give no data.
_SHOWS = words.listed("print repr str format save savez savez_compressed savetxt")
_READS_PART = words.GATHERS | words.listed("embedding embedding_bag grid_sample")
_KNOWN_READERS = words.ARRAY_PACKAGES | words.PLAIN_PACKAGES | {"math"}


class Touch(NamedTuple):
    array: Value
    layout: Layout
    writes: bool
    is_exact: bool


def is_on_a_gpu(layout: Layout) -> bool:
    """And torch's, whose work goes to torch's current stream."""
    return layout.library == "torch" and layout.space == "cuda"


def is_direct(source: Layout, target: Layout) -> bool:
    """Whether the stream itself touches the host's side of a copy between the host and a GPU.

    That memory must be pinned, and need no rearranging on the host. Otherwise the host reads it
    during an upload, and waits for the stream during a download.
    """
    host = source if source.device == "cpu" else target
    is_same_form = source.dtype == target.dtype and source.shape == target.shape
    is_same_order = is_same_form and source.byte_strides == target.byte_strides and is_dense(host)
    is_ready = host.contiguous and (host is target or is_same_form)
    return bool(is_same_order or is_ready) and cuda.is_pinned(host.address or 0)


def made_by(operation: Operation) -> list[Value]:
    """The arrays of its result that lie in new memory."""
    made = []
    for array in operation.result.arrays() if operation.result else ():
        root = array.origin.root if array.origin and array.allocation else None
        if root is not None and root.site is operation.site and root.clock > operation.clock:
            if not root.block.is_foreign:
                made.append(array)
    return made


def touches_of(operation: Operation, has_waited: bool) -> list[Touch]:
    if operation.site.kind in (Kind.ATTRIBUTE, Kind.COMPREHENSION):
        return []
    writes = [*_explicit_writes(operation), *_fresh_writes(operation)]
    reads = _reads(operation) if writes or _has_worked(operation, has_waited) else []
    touches = (*reads, *writes)
    return [one for one in touches if one.array.allocation is not None and one.layout.address]


def _has_worked(operation: Operation, has_waited: bool) -> bool:
    callee, result = operation.callee, operation.result
    shows = operation.name in _SHOWS or operation.name.startswith("assert")
    if shows or operation.site.kind is Kind.OPERATOR:
        return True
    if callee is not None and callee.is_class and callee.package not in words.PLAIN_PACKAGES:
        return False
    if result is None or result.sort is not Sort.NUMBERS:
        return False
    layouts = (array.layout for value in operation.reads for array in value.arrays())
    return has_waited or not any(layout and is_on_a_gpu(layout) for layout in layouts)


def _explicit_writes(operation: Operation) -> list[Touch]:
    announced = (write for write in operation.writes if write.how is not How.HIDDEN)
    return [Touch(write.target, write.layout, True, write.is_exact) for write in announced]


def _fresh_writes(operation: Operation) -> list[Touch]:
    """A result that is only part of its allocation may be a view of what the callee keeps.

    One that an iterator or a data set hands over may have been made earlier, on any stream.
    """
    callee, receiver = operation.callee, operation.receiver
    if callee is None:
        is_of_an_array = receiver is not None and receiver.sort is Sort.ARRAY
        is_computed = is_of_an_array or operation.site.kind is Kind.OPERATOR
    else:
        is_computed = not callee.is_class and callee.package != "builtins"
    if operation.name in words.UNFILLED or not is_computed:
        return []
    layouts = ((array, array.layout) for array in made_by(operation))
    return [
        Touch(array, layout, True, True)
        for array, layout in layouts
        if layout is not None and layout.bytes == layout.allocation_bytes
    ]


def is_known_to_read(operation: Operation) -> bool:
    """Any other library may only have asked for the shape, or have kept the array for later."""
    return operation.callee is None or operation.callee.package in _KNOWN_READERS


def _reads(operation: Operation) -> list[Touch]:
    name, index = operation.name, operation.index
    inputs = list(operation.reads)
    if name == "to" or name.endswith("_as"):  # the other tensor lends only its dtype or shape
        inputs = [value for value in inputs if value is operation.receiver]
    elif name in words.TAKE_AN_ARGUMENT:
        inputs = [value for value in inputs if value is not operation.receiver]
    is_known = is_known_to_read(operation)
    found = []
    for value in (*inputs, *(index.members if index else ())):
        for array in value.arrays():
            layout = array.layout
            is_exact = is_known and name not in _READS_PART and value.sort is not Sort.MODULE
            if array is operation.receiver and index is not None:
                part = selected(array, index)
                layout = part or layout
                is_exact = part is not None
            if layout is not None:
                found.append(Touch(array, layout, False, is_exact))
    return found


def crossings(operation: Operation, touches: list[Touch]) -> list[tuple[Touch, Touch]]:
    """The source and target of each copy between the host and a GPU that need not have blocked."""
    sources = [touch for touch in touches if not touch.writes]
    targets = [touch for touch in touches if touch.writes]
    if operation.name not in _COPIES or len(sources) != len(targets):
        return []
    pairs = zip(sources, targets, strict=True)
    return [(source, target) for source, target in pairs if crosses(source.layout, target.layout)]


def crosses(source: Layout, target: Layout) -> bool:
    is_torchs = source.library == target.library == "torch"
    return is_torchs and {source.space, target.space} == {"cpu", "cuda"}
