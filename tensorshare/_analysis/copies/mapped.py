"""Arrays that a call has mapped from a file, and what becomes of that file afterwards.

A file's size and time are compared before each inspected statement and after each call in it. If
they changed in between, that call has written the file. A read of the mapped memory then compares
some of its bytes with those from before, since the file may have got the same content again.
"""

from __future__ import annotations

import time

from ..._backends import contents, files
from ..._capture.annotations import Followed
from ..._model.source import Kind
from ..._model.verdicts import Gradient, Memory
from ..._system.mappings import Mapping, mappings_at
from ..._trace.events import Conversion, Operation, StaleFile
from ..._trace.values import Sort, Value
from ..aliasing import reads
from ..context.files import MappedFile, Stamp
from ..context.state import State
from ..context.table import Tally

MAX_FILES = 32  # that are followed; the oldest gives way
MAX_MISSES = 2  # at one call, after which it is taken not to map files
MAX_COMPARED = 8  # arrays of one file
MAX_WITNESSES = 64
CLOCK_TICK_NS = 20_000_000  # within this, a file can change and keep its time


def _may_be_mapped(array: Value, operation: Operation) -> bool:
    """It is new, and no library's allocator has its memory."""
    allocation = array.allocation
    if allocation is None or allocation.clock <= operation.clock or not allocation.on_host:
        return False
    block = allocation.block
    if block.kind == Followed.TENSOR:
        return block.is_alive() and not block.witness().resizable()
    return not block.is_marked


def note_result(state: State, operation: Operation, result: Value) -> None:
    """After a call that is not observed."""
    site, known = operation.site, state.files
    if known.misses[site] >= MAX_MISSES or not result.arrays():
        return
    arrays = [array for array in result.arrays() if _may_be_mapped(array, operation)]
    addresses = [array.layout.address for array in arrays if array.layout and array.layout.address]
    found = mappings_at(addresses) if addresses else []
    known.misses[site] += bool(addresses) and not found
    for mapping in found:
        inside = [array for array in arrays if array.layout and mapping.has(array.layout.address)]
        _enter_row(state, operation, mapping, inside[0])
        extents = [array.layout.extent for array in inside[:MAX_COMPARED] if array.layout]
        blocks = [array.allocation.block for array in inside if array.allocation]
        file = MappedFile(mapping, site, extents, blocks)
        _take_as_it_is(file)
        earlier = next(
            (one for one in known.mapped if one.mapping == mapping and one.is_there), None
        )
        if earlier is None:
            known.mapped = [*known.mapped, file][-MAX_FILES:]
        else:  # an object that has opened the file hands out one array after another
            earlier.blocks = [*earlier.blocks, *blocks][-MAX_WITNESSES:]


def _enter_row(state: State, operation: Operation, mapping: Mapping, array: Value) -> None:
    named = (value for value in operation.inputs if value.type in ("str", "PosixPath"))
    given = operation.receiver if operation.receiver else next(named, None)
    source = Value(given.site if given else operation.site, 0, "file", Sort.ARRAY)
    source.layout = files.layout_of_file(mapping)
    verdicts = Memory.SHARED, Gradient.UNTRACKED, files.why_shared(mapping)
    rows = state.table.by_site.get(operation.site, ())
    if len(rows) >= MAX_COMPARED and not any(row.reason == verdicts[2] for row in rows):
        verdicts = *verdicts[:2], "mapped from other files too"
    row = state.table.conversion(operation.site, source, Conversion(source, array, *verdicts), 0)
    state.sampler.count_as(operation.site, Tally(state.table, row, 0, None, None))


def _stamp(file: MappedFile) -> Stamp | None:
    status = file.mapping.status()
    return None if status is None else Stamp(status.st_size, status.st_mtime_ns)


def _digests(file: MappedFile) -> list[int | None]:
    return [contents.digest(start, end - start) for start, end in file.extents]


def _take_as_it_is(file: MappedFile) -> None:
    file.stamp = _stamp(file)
    file.digests = _digests(file)
    file.is_recent = file.stamp is not None and time.time_ns() - file.stamp.time < CLOCK_TICK_NS


def before_statement(state: State) -> None:
    """A change so far came through a mapping, or from another process, and is taken as meant."""
    state.files.mapped = [file for file in state.files.mapped if file.is_there]
    for file in state.files.mapped:
        if file.written is None and (file.is_recent or _stamp(file) != file.stamp):
            _take_as_it_is(file)


def after_call(state: State, operation: Operation) -> None:
    for file in state.files.mapped:
        if file.written is not None or file.stamp is None:
            continue
        if any(file.mapping.has(write.layout.address) for write in operation.writes):
            _take_as_it_is(file)
            continue
        stamp = _stamp(file)
        has_changed = stamp != file.stamp or (file.is_recent and _digests(file) != file.digests)
        if stamp is not None and has_changed and not _is_given(file, operation):
            file.written = operation.site, state.stack()
            state.sampler.look_closer(operation.site)


def _is_given(file: MappedFile, operation: Operation) -> bool:
    """A call that is handed the array may write to the file through it, as `flush` does."""
    layouts = (array.layout for value in operation.inputs for array in value.arrays())
    is_inside = any(layout and file.mapping.has(layout.address) for layout in layouts)
    return is_inside and file.mapping.writes_through


def before_operation(state: State, operation: Operation) -> None:
    """Before, since a read past the end of a file that has shrunk kills the process."""
    overwritten = [file for file in state.files.mapped if file.written is not None]
    if not overwritten or operation.site.kind not in (Kind.CALL, Kind.OPERATOR, Kind.SUBSCRIPT):
        return
    arrays = [array for value in reads.inputs_read(operation, None) for array in value.arrays()]
    for file in overwritten:
        array = next((one for one in arrays if _lies_in(file, one)), None)
        digests = file.digests if array is None else _digests(file)
        if array is None or file.written is None or digests == file.digests:
            continue
        state.files.mapped.remove(file)
        has_shrunk = None in digests
        story = file.site, file.mapping.path, *file.written, array, operation.site
        state.tell("stale_file", StaleFile(*story, has_shrunk))


def _lies_in(file: MappedFile, array: Value) -> bool:
    """A mapping lasts only as long as some array in it, and then leaves its addresses to others."""
    is_inside = array.layout is not None and file.mapping.has(array.layout.address)
    return is_inside and file.is_there
