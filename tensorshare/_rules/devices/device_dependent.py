"""The program relies on a transfer that gave back the same memory here, and copies elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Kind, Role, Site
from ..._model.verdicts import Memory
from ..._report.model import Finding, Location, finding_key
from ..._trace.allocations import Allocation, How, Notes
from ..._trace.divergences import Divergence, Use
from ..._trace.events import Keep, Observation, Operation, Rebinding, Write
from ..._trace.references import Link, Reference
from ..._trace.values import Sort, Value
from ..aliasing import signs
from ..base import Rule, at, changed_at, suspect
from ..misuse.discarded_result import is_run_for_its_own_sake, kept_result
from .crossings import Crossing, crossing_in

_BORROWING = (Role.LOOP_VARIABLE, Role.PARAMETER)
_UNSURE = "it is not known where the tensor would lie before, or which device this would be"


class Download(NamedTuple):
    """A copy from an accelerator to the host."""

    site: Site
    source: Allocation
    clock: int


def _moved_leaf(value: Value) -> Reference | None:
    """The transfer after which a leaf that requires grad would be a leaf no longer."""
    for step in value.lineage() if value.is_parameter else ():
        source = step.parent.layout if step.parent else None
        if step.layout and value.layout and step.layout.edge != value.layout.edge:
            return None  # it was made a leaf since
        if step.is_transfer and source is not None:
            return step
    return None


class DeviceDependent(Rule):
    name = "device-dependent"
    severity = "warning"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._written_back: set[Site] = set()
        self._retained: set[Site] = set()
        self._downloads = Notes[Download]()
        self._kept: dict[Site, tuple[Download, Site]] = {}
        self._dropped: dict[Site, tuple[Value, bool]] = {}  # each with whether it is doubtful

    def operation(self, operation: Operation) -> None:
        result, receiver = operation.result, operation.receiver
        if result is not None and result.sort is Sort.OPTIMIZER:
            for tensor in (array for value in operation.inputs for array in value.arrays()):
                place = at(operation.site, "optimized", "on a GPU it raises: this is no leaf")
                self._report_leaf(tensor, place, "the optimizer takes it")
        elif operation.is_transfer and operation.site.role is Role.DISCARDED:
            self._note_dropped(operation)
        elif operation.name == "retain_grad" and receiver is not None:
            self._retained.update(step.site for step in receiver.lineage())
        elif operation.name == "load_state_dict":
            for value in operation.arguments:
                self._note_write_back(value, None)
        for source, made, memory, *_ in operation.conversions:
            if memory is Memory.COPIED and _is_download(source, made) and source.allocation:
                download = Download(operation.site, source.allocation, self.sampler.clock)
                self._downloads.put(made.allocation, download)

    def _note_dropped(self, operation: Operation) -> None:
        source, result, *_ = operation.conversions[0]
        if operation.site not in self._dropped and result.origin is not None:
            self._dropped[operation.site] = source, result.origin.is_doubtful

    def _dropped_moves(self) -> Iterator[tuple[Finding, bool]]:
        """Each with whether it is doubtful. One whose tensor is never used again does no harm."""
        for site, (source, is_doubtful) in self._dropped.items():
            moved = source.site
            is_borrowed = any(step.site.role in _BORROWING for step in source.handles()[:1])
            is_used = moved.kind is not Kind.NAME or syntax.used_after(moved)
            if not (is_used or is_borrowed) or is_run_for_its_own_sake(site):
                continue
            fix = kept_result(site, source)
            note = f"on a GPU it returns a copy, and `{moved.text}` stays where it was"
            message = f"the result of `{site.text}` was dropped"
            yield self.finding(site, message, [at(site, "dropped", note)], fix), is_doubtful

    def keep(self, keep: Keep) -> None:
        holder = keep.container
        if holder is not None and holder.sort is Sort.MODULE and keep.value.type == "Parameter":
            note = "on a GPU it is a plain tensor, which is never registered and never trains"
            self._report_leaf(
                keep.value, at(keep.site, "stored", note), f"`{keep.site.text}` is a parameter"
            )
        for array in keep.value.arrays() if holder is not None else ():
            if (download := self._downloads.get(array.allocation)) is not None:
                self._kept.setdefault(download.site, (download, keep.site))

    def gradient_read(self, tensor: Value) -> None:
        site = tensor.site.parent or tensor.site
        self._report_leaf(
            tensor, at(site, "read", "on a GPU this is None"), f"`{site.text}` is filled"
        )

    def _report_leaf(self, tensor: Value, place: Location, what: str) -> None:
        transfer = _moved_leaf(tensor)
        if transfer is None or transfer.is_doubtful or transfer.site in self._retained:
            return
        site = transfer.site
        story = [at(site, "moved", "on a GPU it makes a copy, which is no leaf"), place]
        message = f"{what} only because `{site.text}` moves nothing on the CPU"
        self.report(site, message, story, _as_a_leaf(site, tensor))

    def write(self, write: Write) -> None:
        if write.how is How.STORE:
            for operand in write.operands:
                self._note_write_back(operand, write.target)

    def rebinding(self, rebinding: Rebinding) -> None:
        self._note_write_back(rebinding.data, rebinding.tensor)

    def _note_write_back(self, source: Value, target: Value | None) -> None:
        """What was changed on one side is stored on the other, which is right on any device."""
        theirs = set(target.lineage()) if target is not None else set()
        for array in source.arrays():
            if target is None or array.allocation is target.allocation:
                crossed = (step for step in array.lineage() if step not in theirs)
                self._written_back.update(step.site for step in crossed if step.is_transfer)
                move = array.allocation.move if array.allocation else None
                if move is not None and target is not None:
                    self._written_back.add(move.site)

    def _relied_on(self) -> Iterator[tuple[Divergence, Crossing]]:
        """Where the sharing looks like an accident, the rules on aliasing tell of it."""
        found = [(d, crossing_in(d)) for d in self.run.divergences()]
        judged = [(d, crossing, signs.read(d)) for d, crossing in found if crossing is not None]
        accidents = {crossing.site for _, crossing, reading in judged if reading.unanswered}
        for d, crossing, _ in judged:
            is_seen = d.read.use is not Use.RESTORED and not d.read.is_guess
            is_seen &= all(step.link is not Link.GUESS for step in d.writer)
            is_stored_back = crossing.carries_the_write and crossing.site in self._written_back
            if is_seen and not is_stored_back and crossing.site not in accidents:
                yield d, crossing

    def _told(self, d: Divergence, crossing: Crossing) -> Finding:
        site, left = crossing.site, crossing.left_behind
        moved = at(site, "moved", "here it shares memory with its source; on a GPU it copies")
        story = [
            moved,
            changed_at(d.write) if d.write.how is not How.UNKNOWN else None,
            at(d.read.site, "read", "on a GPU it gets the values from before", d.read.stack),
        ]
        if left is not None:
            moved["note"] = "on a GPU it gives the module's tensors new memory"
            story.insert(0, at(left.site, "kept", "this keeps the old memory"))
            message = f"on a GPU, `{site.text}` leaves `{left.site.text}` behind"
            fix = edits.Fix(f"take it from the module after `{site.text}`, or at each use")
        elif crossing.carries_the_write:
            message = f"on a GPU, the write goes into a copy that `{site.text}` makes"
            fix = edits.Fix("store the result back in its source after the write, with .copy_()")
        else:
            message = f"on a GPU, `{site.text}` no longer follows its source"
            fix = edits.Fix(f"run `{site.text}` again after each change")
        return self.finding(site, message, story, fix)

    def _judged(self) -> Iterator[tuple[Finding, bool]]:
        """Each with whether it is doubtful."""
        for d, crossing in self._relied_on():
            yield self._told(d, crossing), crossing.is_doubtful
        yield from self._dropped_moves()

    def conclusions(self) -> Iterator[Finding]:
        return (found for found, is_doubtful in self._judged() if not is_doubtful)

    def suspects(self) -> list[Finding]:
        doubtful = {finding_key(found): found for found, is_so in self._judged() if is_so}
        unsure = [suspect(found, _UNSURE) for found in doubtful.values()]
        return [*unsure, *self._stale_on_a_cpu()]

    def _stale_on_a_cpu(self) -> Iterator[Finding]:
        for (site, source, clock), keeper in self._kept.values():
            write = next((past for past in source.log if past.clock > clock), None)
            if write is not None:
                story = [
                    at(site, "moved", "here it copies; on a CPU it shares"),
                    at(keeper, "kept"),
                ]
                message = f"on a CPU, `{site.text}` would change after it was kept"
                fix = edits.copy_at(site, "torch")._replace(parts_at=None)
                found = self.finding(site, message, [*story, changed_at(write)], fix)
                yield suspect(found, "it does no harm on this device")


def _is_download(source: Value, result: Value) -> bool:
    old, new = source.layout, result.layout
    if old is None or new is None or old.dtype != new.dtype:
        return False
    return new.library == "torch" and new.device == "cpu" != old.device


def _as_a_leaf(site: Site, tensor: Value) -> edits.Fix:
    """Move the data first, and make the leaf there."""
    made = site.target
    if made is None or "torch" not in made.seen.kinds:  # a function, and no method
        return edits.replace(site, f"{site.code}.detach().requires_grad_()")
    move = site.code[site.code.rindex(f".{site.name}") :]
    if tensor.type != "Parameter":
        return edits.replace(site, f"{edits.operand(made)}.detach(){move}.requires_grad_()")
    if made.kind is Kind.CALL and made.arguments:
        data = made.arguments[0]
        return edits.replace(site, made.code.replace(data.code, edits.operand(data) + move, 1))
    return edits.Fix(f"drop `{move}`: moving the model moves its parameters")
