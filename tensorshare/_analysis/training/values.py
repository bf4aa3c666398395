"""Whether a trainable tensor's values have changed, from a look at each inspected pass or step."""

from __future__ import annotations

from ..._backends import contents
from ..._trace.ledger import Record
from ..._trace.parameters import Leaf

PATIENCE = 3  # looks at a larger tensor whose sample stays the same, before all of it is read


def compare(record: Record, leaf: Leaf) -> None:
    """With its values as first seen."""
    record.looks += 1
    if record.changed:
        return
    if record.fingerprint is None:  # on a GPU
        record.changed = counters_of(leaf) != record.counters
        return
    record.changed = contents.fingerprint(leaf.layout) != record.fingerprint
    is_whole = contents.is_read_whole(leaf.layout)
    if is_whole or record.changed or not (record.uses or record.read_at):
        record.steady = is_whole and record.looks > PATIENCE
    elif record.looks > PATIENCE:
        digest = contents.checksum(leaf.layout)
        record.changed = record.digest not in (None, digest)
        record.steady = record.digest == digest
        record.digest = digest


def has_moved(record: Record, leaf: Leaf) -> bool:
    """Since the last time that this was asked."""
    before = record.latest
    fingerprint = contents.fingerprint(leaf.layout)
    record.latest = counters_of(leaf) if fingerprint is None else fingerprint
    return before is not None and before != record.latest


def counters_of(leaf: Leaf) -> tuple[int | None, int]:
    """`.data`, fused steps and custom kernels leave the version counter alone."""
    return leaf.version, leaf.allocation.written if leaf.allocation else 0


def compare_at_last(record: Record) -> None:
    """Inspections come before a step, so the last step's work shows only now."""
    leaf = record.leaf
    if record.changed or record.fingerprint is None:
        return
    if leaf.allocation is not None and leaf.allocation.is_alive:
        record.changed = contents.fingerprint(leaf.layout) not in (None, record.fingerprint)
        record.is_settled = contents.is_read_whole(leaf.layout)
