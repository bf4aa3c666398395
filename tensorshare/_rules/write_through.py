"""A write through one name changed data that another owner goes on to use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._analysis.overlap import overlaps
from .._evidence import vocabulary as words
from .._evidence.events import How, Keep, Observation, Operation, Write
from .._evidence.source import Kind, Role, Site
from .._evidence.values import Handle, Link, Origin, Sort, Value
from .._report.model import Finding
from . import fixes
from .base import Rule, amount, at, is_attribute, name_of

# These promise a view, so a write through their result is meant for the original.
_PLAIN_VIEWS = words.listed(
    "narrow select unbind chunk split diagonal view_as_real parameters state_dict values"
)
_BLANK = ("zeros", "empty", "zeros_like", "empty_like", "full", "ones", "new_zeros", "new_empty")
_ACCUMULATES = ("Add", "Sub", "add_", "sub_", "addcmul_", "addcdiv_", "lerp_", "index_add_", "at")
MAX_REGIONS = 512


@dataclass
class Loan:
    """A write through a borrowed name, waiting to see who else looks."""

    write: Write
    alias: Origin  # every value that descends from this is the borrower's
    owners: list[Handle]
    step: Origin  # where a copy would have kept them apart
    consumed: Site | None = None  # where the borrower used the outcome as its own
    returned: bool = False
    productive: bool = False  # the function returned an array, so the write was only a means
    owner_read: tuple[Site, str] | None = None


def _is_own_transformation(write: Write) -> bool:
    """The new content is a function of the old, and not something added to a running state."""
    if write.how is How.STORE:
        constant = all(operand.sort is Sort.NUMBERS for operand in write.operands)
        root = write.target.origin.root if write.target.origin else None
        blank = root is not None and root.callee is not None and root.callee.name in _BLANK
        whole = write.target.layout is not None and write.layout.size == write.target.layout.size
        return constant and not blank and not whole and write.index is not None
    return write.how is not How.HIDDEN or write.returned


def _accumulates(write: Write) -> bool:
    return write.name in _ACCUMULATES and any(
        operand.layout is not None and operand.layout.size >= write.layout.size
        for operand in write.operands
        if operand.sort is Sort.ARRAY
    )


def _feeds_state(write: Write) -> bool:
    """Another argument is added to it, as a gradient is to a momentum."""
    given = [h for operand in write.operands for h in operand.handles() if h.link is Link.PARAMETER]
    return _accumulates(write) and any(h not in write.target.lineage() for h in given)


def _sums_its_siblings(write: Write, item: Origin) -> bool:
    """As in `total = terms[0]`, and then `total += term` for the others."""
    if item.site.index is None or item.site.index.literal != 0 or not _accumulates(write):
        return False
    others = (list(operand.lineage()) for operand in write.operands)
    return any(item.parent in lineage and item not in lineage for lineage in others)


def _says_in_place(parameter: Handle) -> bool:
    function = parameter.site.function.rpartition(".")[2]
    marked = function.endswith("_") and not function.endswith("__")
    spelt_out = "inplace" in function.replace("_", "")
    return (
        marked or spelt_out or function.startswith("__i") or parameter.site.name in ("out", "self")
    )


def _looks_like_a_copy(step: Origin) -> bool:
    callee = step.callee
    return step.link is Link.CALL and callee is not None and callee.name not in _PLAIN_VIEWS


def _of_finished_calls(steps: list[Origin]) -> list[Handle]:
    """The local variables that a value had in functions that have since returned it."""
    gone, frames, leaving = [], set(), False
    for step in steps:
        leaving |= step.link is Link.RETURN
        if isinstance(step, Handle):
            if leaving and step.site.local:
                frames.add(step.frame)
            if step.site.local and step.frame in frames:
                gone.append(step)
            leaving = False
    return gone


def _loan(write: Write) -> Loan | None:
    """Find the step in the target's past at which a reader would have expected a copy."""
    steps = list(write.target.lineage())
    gone = _of_finished_calls(steps)
    for position, step in enumerate(steps):
        owners = [h for h in steps[position + 1 :] if isinstance(h, Handle) and h not in gone]
        nearer = [earlier for earlier in steps[:position] if isinstance(earlier, Handle)]
        if step.link is Link.ITEM and nearer and _sums_its_siblings(write, step):
            return Loan(write, nearer[-1], owners, nearer[-1]) if owners else None
        if isinstance(step, Handle) and step.link is Link.PARAMETER:
            if _says_in_place(step) or _accumulates(write):
                continue
        elif isinstance(step, Handle) and isinstance(step.parent, Handle):
            if (
                step.site.kind not in (Kind.BIND, Kind.STORE_ATTRIBUTE)
                or step.site.role is Role.LOOP_VARIABLE
            ):
                continue
            if is_attribute(step.parent) and not is_attribute(step):
                continue  # a short name for a piece of state
        elif not _looks_like_a_copy(step) or any(map(is_attribute, nearer)):
            continue
        if step.link is Link.CALL and _accumulates(write) and owners and is_attribute(owners[0]):
            continue
        if owners:
            return Loan(write, step, owners, step)
    return None


class WriteThrough(Rule):
    name = "write-through"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._latest: Loan | None = None
        self._served: dict[Site, tuple[Write, Origin, int]] = {}

    def write(self, write: Write) -> None:
        allocation = write.target.allocation
        if allocation is None:
            return
        earlier: Loan | None = allocation.notes.get("loan")
        lineage = list(write.target.lineage())
        if earlier is not None and earlier.alias in lineage:
            if earlier.owner_read is not None and earlier.write.site is write.site:
                self.retract(earlier.write.site)  # one lasting view, written in turn with reads
                allocation.notes["meant"] = True
            elif earlier.alias.link is Link.PARAMETER and _feeds_state(write):
                del allocation.notes["loan"]
            earlier.consumed = None
        elif earlier is not None and self._comes_from_owner(earlier, lineage):
            if earlier.write.site is write.site and write.changed and self._may_compound(earlier):
                self._owner_used(earlier, write.site, "written again, on top of the last change")
            else:
                del allocation.notes["loan"]
        if not write.changed or not _is_own_transformation(write) or "meant" in allocation.notes:
            return
        self._refetched(write, lineage)
        if earlier is None or earlier.alias not in lineage:
            on_weights = any(
                s.layout and s.layout.requires_grad and s.layout.is_leaf for s in lineage
            )
            through_torch = write.layout.library == "torch"
            if on_weights and (through_torch or write.how is not How.UPDATE or _accumulates(write)):
                return
            loan = _loan(write)
            if loan is not None:
                allocation.notes["loan"] = self._latest = loan
                self.run.look_closer(write.site)

    def _comes_from_owner(self, loan: Loan, lineage: list[Origin]) -> Handle | None:
        if loan.alias in lineage:
            return None
        return next((owner for owner in loan.owners if owner in lineage), None)

    def _may_compound(self, loan: Loan) -> bool:
        if is_attribute(loan.owners[0]) and loan.alias.link is not Link.PARAMETER:
            return False  # state, fetched and advanced
        return loan.returned or loan.productive or _looks_like_a_copy(loan.alias)

    def keep(self, keep: Keep) -> None:
        latest, layout = self._latest, keep.value.layout
        if latest and keep.site.role is Role.RETURNED and layout and layout.size > 1:
            derived = keep.value.allocation is not latest.write.target.allocation
            own = latest.alias.link is Link.PARAMETER and latest.consumed is not None
            copied = keep.value.origin is not None and keep.value.origin.root.link is Link.COPY
            here = keep.site.function == latest.alias.site.function
            latest.productive |= derived and own and here and not copied
        for array in keep.value.arrays():
            loan: Loan | None = array.allocation.notes.get("loan") if array.allocation else None
            if loan is None:
                continue
            lineage = [*array.lineage(), *keep.value.lineage()]
            if loan.alias in lineage:
                loan.returned |= keep.site.role is Role.RETURNED
                if loan.returned and _accumulates(loan.write):  # the sum is the result
                    loan.consumed = loan.consumed or keep.site
                stored = keep.container is not None and keep.container.length is not None
                if stored or (keep.escapes and keep.site.role is Role.YIELDED):
                    loan.consumed = loan.consumed or keep.site
            elif keep.previous is loan.alias and is_attribute(loan.owners[0]):
                # `self.state = self.initial` once more, though `initial` has moved on.
                if self._comes_from_owner(loan, lineage) and loan.write.how is How.UPDATE:
                    loan.consumed = loan.consumed or loan.write.site
                    self._owner_used(loan, keep.site, "taken again as if unchanged")

    def _in_place_layer(self, write: Write, result: Value) -> None:
        """`y = layer(x)` reads as if it left `x` alone."""
        owners, allocation = write.target.handles(), write.target.allocation
        if write.changed and owners and allocation and result.origin:
            if write.site.role is not Role.DISCARDED and "meant" not in allocation.notes:
                allocation.notes["loan"] = Loan(write, result.origin, owners, result.origin)

    def operation(self, operation: Operation) -> None:
        if operation.callee and operation.callee.is_module and operation.result:
            for write in operation.writes:
                if write.returned:
                    self._in_place_layer(write, operation.result)
        for value in operation.reads:
            for array in value.arrays():
                loan: Loan | None = array.allocation.notes.get("loan") if array.allocation else None
                if loan is not None and array.layout is not None:
                    self._read(loan, operation, value, array)

    def _read(self, loan: Loan, operation: Operation, value: Value, array: Value) -> None:
        lineage, site = [*array.lineage(), *value.lineage()], operation.site
        if loan.alias in lineage:
            result = operation.result
            summary = result is not None and result.sort in (Sort.ARRAY, Sort.NUMBERS)
            summary = summary and not (result and result.layout and result.layout.size > 1)
            outside = any(step.link is Link.RETURN for step in lineage[: lineage.index(loan.alias)])
            if (outside or not summary) and not (
                operation.passing or loan.write in operation.writes
            ):
                loan.consumed = loan.consumed or site
                if loan.owner_read is not None:
                    self._owner_used(loan, *loan.owner_read)
            return
        if loan.write in operation.writes:
            return
        assert array.layout is not None
        owner = self._comes_from_owner(loan, lineage)
        in_module = value.sort is Sort.MODULE and loan.write.layout.library != "torch"
        if not (owner or in_module) or overlaps(array.layout, loan.write.layout) is not True:
            return
        if owner is None or self.run.watched(owner.site, owner.clock):
            self._owner_used(loan, site, f"`{value.site.text}` is used with the changed values")

    def _owner_used(self, loan: Loan, site: Site, note: str) -> None:
        loan.owner_read = site, note
        write, step = loan.write, loan.step
        if loan.consumed is None or self.has_reported(write.site):
            return
        owner = name_of(loan.owners[0])
        story = [
            at(step.site, "shared", f"shares {amount(write.target)} with {owner}"),
            at(write.site, "written", stack=write.stack),
            at(site, "read", note),
        ]
        message = f"the write to `{write.target.site.text}` changed {owner}"
        self.report(write.site, message, story, _fix(write, step))

    def _refetched(self, write: Write, lineage: list[Origin]) -> None:
        """Stored data that is changed each time that it is handed out."""
        cached = next((s for s in lineage if s.callee is not None and s.callee.memoised), None)
        served = next((s for s in lineage if s.site.function.endswith("__getitem__")), None)
        store = next((s for s in lineage if isinstance(s, Handle) and is_attribute(s)), None)
        allocation = write.target.allocation
        if allocation is None or (write.how is How.STORE and cached is None and not served):
            return
        if cached is None and (served is None or store is None or _accumulates_counts(write)):
            return
        step = cached or next((s for s in lineage if s.link in (Link.VIEW, Link.ITEM)), None)
        if step is None or self.has_reported(write.site):
            return
        if cached is None and store is not None and write.site not in self._served:
            rows = _rows(store, write)
            self._served[write.site] = write, step, rows
        seen = allocation.notes.setdefault("served", {})
        key = write.site, write.layout.region
        if key in seen and seen[key] is not step:
            self._found[write.site] = self._compounding(write, step)
        elif len(seen) < MAX_REGIONS:
            seen[key] = step

    def _compounding(self, write: Write, step: Origin) -> Finding:
        where = "the cache" if step.callee and step.callee.memoised else "the stored data"
        story = [
            at(step.site, "shared", f"`{step.site.text}` is not a copy"),
            at(write.site, "written", stack=write.stack),
            at(step.site, "read", "the next fetch starts from the changed values"),
        ]
        message = f"the write to `{write.target.site.text}` changed {where}"
        return self.finding(write.site, message, story, _fix(write, step))

    def conclusions(self) -> Iterator[Finding]:
        # More writes than there are items: one of them was fetched twice, seen or not.
        for site, (write, step, rows) in self._served.items():
            if 0 < rows < self.run.executions(site) and self._served_each_time(site):
                yield self._compounding(write, step)

    def _served_each_time(self, site: Site) -> bool:
        return site.kind is not Kind.STORE_ITEM and self.run.executions(
            self._served[site][1].site
        ) >= self.run.executions(site)


def _accumulates_counts(write: Write) -> bool:
    """A tally of accesses, and no data."""
    return write.layout.size == 1


def _rows(store: Handle, write: Write) -> int:
    if store.layout is not None and store.layout.shape:
        return store.layout.shape[0]
    return store.length or 0


def _fix(write: Write, step: Origin) -> fixes.Fix:
    library = step.layout.library if step.layout and step.layout.library != "python" else None
    if step.link is Link.PARAMETER:
        return fixes.copy_on_entry(step.site, library)
    if step.site is write.site:
        return fixes.copy_value(write.target)
    if isinstance(step, Handle):
        bound = step.site.target if step.site.kind is Kind.BIND else step.site.arguments[0]
        return fixes.copy_at(bound or write.target.site, library)
    return fixes.copy_at(step.site, library)
