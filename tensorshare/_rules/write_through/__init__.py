"""A write through one name changed data that another owner goes on to use."""

from __future__ import annotations

from collections.abc import Iterator

from ..._analysis.overlap import overlaps
from ..._evidence import vocabulary as words
from ..._evidence.events import How, Keep, Observation, Operation, Write
from ..._evidence.source import Role, Site
from ..._evidence.values import Allocation, Handle, Link, Origin, Sort, Value
from ..._report.model import Finding
from ..base import Rule, amount, at, is_attribute, name_of
from . import borrowing
from .borrowing import Loan
from .refetching import Refetching


def _loans(value: Value) -> Iterator[tuple[Loan, Value, list[Origin]]]:
    for array in value.arrays():
        if array.allocation is not None and "loan" in array.allocation.notes:
            yield array.allocation.notes["loan"], array, [*array.lineage(), *value.lineage()]


def _is_summary(result: Value | None) -> bool:
    if result is None or result.sort not in (Sort.ARRAY, Sort.NUMBERS):
        return False
    return result.layout is None or result.layout.size <= 1


class WriteThrough(Rule):
    name = "write-through"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._latest: Loan | None = None
        self._refetching = Refetching(self)
        self._workspaces: set[Site] = set()  # parameters that their function puts arrays into

    def write(self, write: Write) -> None:
        allocation = write.target.allocation
        if allocation is None:
            return
        lineage, earlier = list(write.target.lineage()), allocation.notes.get("loan")
        if earlier is not None and self._is_another_part(earlier, write, lineage, allocation):
            self._refetching.transformed(write, lineage)
            return
        if earlier is not None:
            self._written_again(earlier, write, lineage, allocation)
        if not borrowing.is_own_transformation(write):
            self._refetching.filled(write)
        elif write.changed and "meant" not in allocation.notes:
            self._refetching.transformed(write, lineage)
            is_new = earlier is None or earlier.alias not in lineage
            loan = borrowing.loan_of(write, lineage) if is_new else None
            if loan is not None and not self._was_put_there(loan.alias, allocation):
                allocation.notes["loan"] = self._latest = loan
                loan.executions = self.run.executions(write.site)
                self.run.look_closer(write.site)

    def _was_put_there(self, alias: Origin, allocation: Allocation) -> bool:
        """A container lends what it came with, not what the function has added to it."""
        if not isinstance(alias, Handle) or alias.site not in self._workspaces:
            return False
        return all(held.allocation is not allocation for held in alias.held.values())

    def _is_another_part(
        self, loan: Loan, write: Write, lineage: list[Origin], allocation: Allocation
    ) -> bool:
        """The same line moves on through the owner's data, and cannot yet have gone round."""
        if loan.write.site is not write.site or not loan.consumed or not loan.owner_in(lineage):
            return False
        parts = allocation.size // max(write.layout.bytes, 1)
        since = self.run.executions(write.site) - loan.executions
        return since <= parts and not overlaps(loan.write.layout, write.layout)

    def _written_again(
        self, loan: Loan, write: Write, lineage: list[Origin], allocation: Allocation
    ) -> None:
        same_line = loan.write.site is write.site
        if loan.alias in lineage:
            loan.consumed = None
            if loan.owner_read is not None and same_line and not loan.confused:
                self.retract(write.site)  # one lasting view, written in turn with reads
                loan.meant = allocation.notes["meant"] = True
            elif loan.alias.link is Link.PARAMETER and borrowing.feeds_state(write, loan):
                del allocation.notes["loan"]
        elif loan.owner_in(lineage):
            if same_line and write.changed and loan.may_compound:
                self._owner_used(loan, write.site, "written again, on top of the last change")
            else:
                del allocation.notes["loan"]

    def keep(self, keep: Keep) -> None:
        returns = keep.site.role is Role.RETURNED
        stored = keep.container is not None and keep.container.length is not None
        if stored and keep.container is not None:
            names = keep.container.handles()
            self._workspaces.update(name.site for name in names if name.link is Link.PARAMETER)
        if returns and self._latest is not None:
            self._returned_from(self._latest, keep)
        for loan, _, lineage in _loans(keep.value):
            if loan.alias in lineage:
                own = (
                    loan.alias.link is not Link.PARAMETER
                    or keep.site.function == loan.alias.site.function
                )
                loan.returned |= returns and own
                if returns:
                    self._refetching.returned(loan.write.site)
                yielded = keep.escapes and keep.site.role is Role.YIELDED
                if stored or yielded or (returns and borrowing.accumulates(loan.write)):
                    loan.consumed = loan.consumed or keep.site
            elif keep.previous is loan.alias and loan.alias.link is Link.NAME:
                # `self.state = self.initial` once more, though `initial` has moved on.
                if (
                    is_attribute(loan.owners[0])
                    and loan.owner_in(lineage)
                    and loan.write.how is How.UPDATE
                ):
                    loan.consumed = loan.consumed or loan.write.site
                    self._owner_used(loan, keep.site, "taken again as if unchanged")

    def _returned_from(self, loan: Loan, keep: Keep) -> None:
        value = keep.value
        if loan.alias.link is Link.PARAMETER and keep.site.function == loan.alias.site.function:
            computed = value.origin is not None and value.origin.root.link is Link.NEW
            derived = computed and value.allocation not in (None, loan.write.target.allocation)
            loan.productive |= derived and loan.consumed is not None and not _is_summary(value)

    def operation(self, operation: Operation) -> None:
        result = operation.result
        is_layer = operation.callee is not None and operation.callee.is_module
        if (is_layer or operation.site.role is Role.ASSIGNED) and result and result.origin:
            for write in operation.writes:
                self._in_place_layer(write, result.origin)
        reads = [(v, *found) for v in operation.reads for found in _loans(v)]
        borrowers = [loan for _, loan, _, lineage in reads if loan.alias in lineage]
        for value, loan, array, lineage in reads:
            if loan.write in operation.writes:
                continue
            if loan.alias in lineage:
                self._borrower_used(loan, operation, lineage)
            elif self._is_owners_read(loan, value, array, lineage):
                both = any(other is loan for other in borrowers)
                loan.confused |= both and operation.name not in words.EQUALITY
                note = f"`{value.site.text}` is used with the changed values"
                self._owner_used(loan, operation.site, note)

    def _in_place_layer(self, write: Write, result: Origin) -> None:
        """`y = layer(x)` reads as if it left `x` alone."""
        owners, allocation = write.target.handles(), write.target.allocation
        if write.returned and write.changed and write.site.role is not Role.DISCARDED:
            if owners and allocation and "meant" not in allocation.notes:
                allocation.notes["loan"] = Loan(write, result, owners)

    def _borrower_used(self, loan: Loan, operation: Operation, lineage: list[Origin]) -> None:
        outside = any(step.link is Link.RETURN for step in lineage[: lineage.index(loan.alias)])
        sorted_for_it = loan.write.name in ("sort", "partition")
        with_other_data = len({value.allocation for value in operation.reads}) > 1
        if (
            outside or sorted_for_it or with_other_data or not _is_summary(operation.result)
        ) and not operation.passing:
            loan.consumed = loan.consumed or operation.site
            if loan.owner_read is not None:
                self._owner_used(loan, *loan.owner_read)

    def _is_owners_read(
        self, loan: Loan, value: Value, array: Value, lineage: list[Origin]
    ) -> bool:
        owner = loan.owner_in(lineage)
        in_module = value.sort is Sort.MODULE and loan.write.layout.library != "torch"
        if not (owner or in_module) or not (
            array.layout and overlaps(array.layout, loan.write.layout)
        ):
            return False
        return owner is None or self.run.watched(owner.site, owner.clock)

    def _owner_used(self, loan: Loan, site: Site, note: str) -> None:
        loan.owner_read, write = (site, note), loan.write
        if loan.consumed is None or loan.is_intended or self.has_reported(write.site):
            return
        owner, written = name_of(loan.owners[0]), f"`{write.target.site.text}`"
        if loan.alias.link is Link.PARAMETER:
            owner = f"the caller's {owner}"
        story = [
            at(loan.alias.site, "shared", f"shares {amount(write.target)} with {owner}"),
            at(write.site, "written", stack=write.stack),
            at(site, "read", note),
        ]
        fix = borrowing.copy_at_step(write, loan.alias)
        self.report(write.site, f"the write to {written} changed {owner}", story, fix)

    def conclusions(self) -> Iterator[Finding]:
        return self._refetching.findings()
