"""Whether a write went through something that its author could have taken for a copy."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from ..._evidence import vocabulary as words
from ..._evidence.events import How, Write
from ..._evidence.source import Kind, Role, Site
from ..._evidence.values import Handle, Link, Origin, Sort
from .. import fixes
from ..base import is_attribute

# These promise a view, so a write through their result is meant for the original.
_PLAIN_VIEWS = words.listed(
    "narrow select unbind chunk split diagonal view_as_real parameters state_dict values"
)
_BLANK = words.listed("zeros empty zeros_like empty_like new_zeros new_empty")
_PARTIAL_FILLS = ("fill_diagonal", "fill_diagonal_")
_ACCUMULATES = words.listed("Add Sub add_ sub_ addcmul_ addcdiv_ lerp_ index_add_ at")


@dataclass
class Loan:
    """A write through a borrowed name, waiting to see who else looks."""

    write: Write
    alias: Origin  # every value that descends from this is the borrower's
    owners: list[Handle]
    consumed: Site | None = None  # where the borrower used the outcome as its own
    returned: bool = False
    productive: bool = False  # the function returned an array, so the write was only a means
    confused: bool = False  # one operation took the two sides for different data
    executions: int = 0  # of the write, when the loan began
    meant: bool = False  # writes and the owner's reads take turns
    owner_read: tuple[Site, str] | None = None

    def owner_in(self, lineage: list[Origin]) -> Handle | None:
        if self.alias in lineage:
            return None
        return next((owner for owner in self.owners if owner in lineage), None)

    @property
    def may_compound(self) -> bool:
        if is_attribute(self.owners[0]) and self.alias.link is not Link.PARAMETER:
            return False  # state, fetched and advanced
        way = takewhile(lambda step: step is not self.owners[0], self.alias.lineage())
        return self.returned or self.productive or any(map(_looks_like_a_copy, way))

    @property
    def is_intended(self) -> bool:
        """Also `parameter[:] = ...`, in a function that gives no array back."""
        if self.meant and not self.confused:
            return True
        write = self.write
        whole = write.site.kind is Kind.STORE_ITEM and write.how is How.UPDATE and _is_whole(write)
        return (
            whole and self.alias.link is Link.PARAMETER and not (self.returned or self.productive)
        )


def _is_whole(write: Write) -> bool:
    return write.target.layout is not None and write.layout.size == write.target.layout.size


def is_own_transformation(write: Write) -> bool:
    """The new content is a function of the old, and not something brought in from elsewhere."""
    if write.how is How.STORE:
        constant = all(operand.sort is Sort.NUMBERS for operand in write.operands)
        root = write.target.origin.root if write.target.origin else None
        blank = root is not None and root.callee is not None and root.callee.name in _BLANK
        partial = write.name in _PARTIAL_FILLS or (write.index is not None and not _is_whole(write))
        return constant and partial and not blank
    return write.how is not How.HIDDEN or write.returned


def accumulates(write: Write) -> bool:
    return write.name in _ACCUMULATES and any(
        operand.layout is not None and operand.layout.size >= write.layout.size
        for operand in write.operands
        if operand.sort is Sort.ARRAY
    )


def _adds_noise(write: Write) -> bool:
    makers = [write.site, *(v.origin.root.site for v in write.operands if v.origin)]
    return any(site.name in words.RANDOM for maker in makers for site in maker.watch.sites)


def _sums_its_siblings(write: Write, item: Origin) -> bool:
    """As in `total = terms[0]`, and then `total += term` for the others."""
    if item.site.index is None or item.site.index.literal != 0 or not accumulates(write):
        return False
    others = (list(operand.lineage()) for operand in write.operands)
    return any(item.parent in lineage and item not in lineage for lineage in others)


def feeds_state(write: Write, loan: Loan) -> bool:
    """Other data is added to it, as a gradient is to a momentum."""
    given = [h for operand in write.operands for h in operand.handles() if h.link is Link.PARAMETER]
    another_argument = any(handle not in write.target.lineage() for handle in given)
    return accumulates(write) and (another_argument or is_attribute(loan.owners[0]))


def _says_in_place(parameter: Handle) -> bool:
    function = parameter.site.function.rpartition(".")[2]
    marked = function.endswith("_") and not function.endswith("__")
    spelt_out = "inplace" in function.replace("_", "") or function.startswith("__i")
    return marked or spelt_out or parameter.site.name in ("out", "self")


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


def _is_second_name(step: Handle, first: Handle) -> bool:
    assigned = step.site.kind in (Kind.BIND, Kind.STORE_ATTRIBUTE)
    shorthand = is_attribute(first) and not is_attribute(step)  # for a piece of state
    return assigned and step.site.role is not Role.LOOP_VARIABLE and not shorthand


def _trains(write: Write, steps: list[Origin]) -> bool:
    on_weights = any(s.layout and s.layout.requires_grad and s.layout.is_leaf for s in steps)
    rescales_an_array = write.layout.library != "torch" and write.how is How.UPDATE
    return on_weights and (not rescales_an_array or accumulates(write))


def loan_of(write: Write, steps: list[Origin]) -> Loan | None:
    """Find the step in the target's past at which a reader would have expected a copy."""
    if _trains(write, steps):
        return None
    gone = _of_finished_calls(steps)
    for position, step in enumerate(steps):
        owners = [h for h in steps[position + 1 :] if isinstance(h, Handle) and h not in gone]
        nearer = [earlier for earlier in steps[:position] if isinstance(earlier, Handle)]
        if not owners:
            return None
        if step.link is Link.ITEM and nearer and _sums_its_siblings(write, step):
            return Loan(write, nearer[-1], owners)
        if isinstance(step, Handle) and step.link is Link.PARAMETER:
            borrowed = not _says_in_place(step) and (not accumulates(write) or _adds_noise(write))
        elif isinstance(step, Handle) and isinstance(step.parent, Handle):
            borrowed = _is_second_name(step, step.parent)
        else:
            borrowed = _looks_like_a_copy(step) and not any(map(is_attribute, nearer))
            borrowed = borrowed and not (accumulates(write) and is_attribute(owners[0]))
        if borrowed:
            return Loan(write, step, owners)
    return None


def copy_at_step(write: Write, step: Origin) -> fixes.Fix:
    library = step.layout.library if step.layout and step.layout.library != "python" else None
    if step.link is Link.PARAMETER:
        return fixes.copy_on_entry(step.site, library)
    if step.site is write.site:
        return fixes.copy_value(write.target)
    if isinstance(step, Handle):
        bound = step.site.target if step.site.kind is Kind.BIND else step.site.arguments[0]
        return fixes.copy_at(bound or write.target.site, library)
    return fixes.copy_at(step.site, library)
