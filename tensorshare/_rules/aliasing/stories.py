"""A divergence told as a story: the forks, the write and the read."""

from __future__ import annotations

from ..._model.layout import format_bytes
from ..._model.overlap import distinct_bytes
from ..._model.source import Kind, Role, Site
from ..._report.model import Location
from ..._trace.allocations import How
from ..._trace.divergences import Divergence, forks, steps_below
from ..._trace.references import Link, Reference
from ..base import at
from . import sides

MAX_FORKS = 10
_IN_PASSING = ("passed", "received", "returned")


def name_of(step: Reference | None) -> str:
    if step is None:
        return "its source"
    if step.link is Link.PARAMETER:
        return f"`{step.site.name}`"
    return f"`{step.given[0].text if step.link is Link.KEEP and step.given else step.site.text}`"


def place_of(step: Reference) -> Site:
    """In a display of many lines, the element that is kept."""
    if step.site.kind is Kind.DISPLAY and step.given and step.given[0].parent is step.site:
        return step.given[0]
    return step.site


def _nearest_name(origin: Reference) -> Reference | None:
    return next((s for s in origin.lineage() if s.is_held and s.link is not Link.ITEM), None)


def message(d: Divergence, fault: Reference | None, blames_writer: bool) -> str:
    if not blames_writer:
        kept = next((s for s in sides.keeps(d.reader) if fault and s.clock >= fault.clock), None)
        held = _holder_of(kept) if kept else None
        return f"{held or name_of(kept or fault)} changed after it was kept"
    owner = name_of(_nearest_name(d.common))
    whose = "the caller's " if sides.open_parameters(d) and owner != "its source" else ""
    return f"the write to {name_of(_nearest_name(d.write.origin))} changed {whose}{owner}"


def gist(d: Divergence) -> str:
    """What the write did that its line does not show."""
    reader = next((step for step in d.read.origin.lineage() if _was_there(step, d)), None)
    name = _holder_of(reader) if reader and reader.link is Link.KEEP else None
    is_the_callers = sides.open_parameters(d) and not sides.before_the_change(d)
    whose = "the caller's " if is_the_callers and reader else ""
    return f"also changed {whose}{name or name_of(reader)}"


def _was_there(step: Reference, d: Divergence) -> bool:
    return step.is_held and step.link is not Link.ITEM and step.clock <= d.write.clock


def _holder_of(keep: Reference) -> str | None:
    """For a container that is assigned as it is made, what it is assigned to."""
    site = keep.site
    if keep.link is not Link.KEEP or site.role is not Role.ASSIGNED:
        return None
    stores = (s for s in site.gate.sites if s.target is site or site in s.arguments)
    store = next((s for s in stores if s.kind >= Kind.BIND), None)
    return f"`{store.text}`" if store else None


def _role(step: Reference, is_readers: bool) -> str:
    if step.link is Link.PARAMETER:
        return "received"
    if step.link is Link.RETURN or (step.packed and step.site.role is Role.RETURNED):
        return "returned" if step.site.kind is not Kind.CALL or not step.callee else "shared"
    return "kept" if is_readers and step.link is not Link.CALL else "shared"


def _fork_places(d: Divergence, fault: Reference | None) -> list[tuple[int, Site, str]]:
    """One for each statement. A parameter also brings the call that passed it."""
    places: dict[object, tuple[int, Site, str]] = {}
    partner = steps_below(d.common, d.read.partner) if d.read.partner else ()
    partner = tuple(step for step in partner if step.clock <= d.write.clock)
    reader = sides.before_the_change(d)
    came_in_by = sides.open_parameters(d)[:1]
    for is_readers, steps in ((False, d.writer), (True, reader), (True, partner)):
        for step in forks(steps):
            if step.link is Link.GUESS:
                continue
            if step.follows and step not in came_in_by:
                continue
            call = step.call.site if step.is_held and step.call else None
            if step.link is Link.PARAMETER and call is not None:
                places.setdefault((call.source, call.statement), (step.clock - 1, call, "passed"))
            key = step.site.source, step.site.statement
            if key not in places or step is fault:
                places[key] = step.clock, place_of(step), _role(step, is_readers)
    found = sorted(places.values(), key=lambda place: place[0])
    # Of too many, those that only carry the value through a call are the least telling.
    telling = sorted(found, key=lambda place: place[2] in _IN_PASSING)[:MAX_FORKS]
    guilty = place_of(fault) if fault else None
    return [place for place in found if place in telling or place[1] is guilty]


def _amount(fault: Reference, d: Divergence) -> str:
    """What the value at a fork has in common with its source, whatever was read of it."""
    side = d.reader if fault in d.reader else d.writer
    above = side[: side.index(fault) + 1] if fault in side else ()
    is_one_array = fault.batch is None and (fault.given is None or fault.given[1])
    batch = next((step.batch for step in reversed(above) if step.batch), None)
    if batch is None or is_one_array:
        return format_bytes(distinct_bytes(fault.layout or d.read.layout))
    size = format_bytes(batch.size)
    amount = f"{batch.arrays} arrays ({size})" if batch.arrays > 1 else size
    return f"at least {amount}" if batch.is_partial else amount


def story(d: Divergence, fault: Reference | None, blames_writer: bool, says: str) -> list[Location]:
    write, read = d.write, d.read
    shares = fault and f"shares {_amount(fault, d)} with {name_of(_nearest_name(d.common))}"
    places = [
        at(site, role, shares if shares and fault and site is place_of(fault) else "")
        for _, site, role in _fork_places(d, fault)
    ]
    if write.how is How.UNKNOWN:
        says = f"{says}; the write was not seen" if says else "the write was not seen"
    else:
        times = sum(past.site is write.site for past in d.allocation.log)
        note = f"at least {times} times" if times > 1 and not blames_writer else ""
        places.append(at(write.site, "written" if blames_writer else "changed", note, write.stack))
    return [*places, at(read.site, "read", says, read.stack)]
