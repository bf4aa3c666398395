"""Turns what the capture saw, and the analysis did not inspect, into the analysis' own records.

The capture keeps a `Step` for each fork and a `Stroke` for each write. A step that was made in an
inspected execution is tied to the `Origin` that the analysis made for it at the same probe. Any
other step gets its origin when something first needs it, below the origin of its parent. So both
kinds join into one tree, and the rules cannot tell them apart.

What a step cannot say is taken from the last inspection of its site: which function was called, or
whether a write adds to its target or replaces it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._backends import sketches
from ..._capture import Block, Capture, Step, Stroke
from ..._capture.slots import name_key
from ..._model.callee import Callee
from ..._model.layout import Layout
from ..._model.overlap import indexed
from ..._model.source import MODULE, Kind, Site
from ..._trace.allocations import Allocation, How, Past, Stack
from ..._trace.origins import Call, Handle, Link, Origin, Place
from ..._trace.values import Value
from ..shadow import log

MAX_STACK = 6
MAX_WRITTEN = 256  # allocations whose later reads are still brought up to date
_HELD = (Link.ITEM, Link.NAME, Link.PARAMETER, Link.KEEP)  # the links of a `Handle`
# Gives the call of a site's function that began in a frame at some time.
CallFinder = Callable[[Site, int, int], Call]


def cache_of(function: Callee) -> tuple[int, object]:
    """The place in which a memoised function holds its results."""
    return 0, f"cached by {function.name}"


class Called(NamedTuple):
    callee: Callee | None
    place: Place | None
    is_transfer: bool
    is_doubtful: bool


class Lessons:
    """What the last inspection of each site showed. It lasts from one round to the next."""

    def __init__(self) -> None:
        self.calls: dict[Site, Called] = {}
        self.writes: dict[Site, Past] = {}
        self.changes: set[Site] = set()  # writes that may have changed a byte
        self.lasts: dict[Site, bool] = {}  # each container that it kept in outlived its function

    def learn_fork(self, site: Site, origin: Origin) -> None:
        if origin.link is Link.KEEP:
            self.lasts[site] = self.lasts.get(site, True) and origin.is_lasting
        if origin.callee is not None and origin.site is site:
            called = Called(origin.callee, origin.place, origin.is_transfer, origin.is_doubtful)
            self.calls[site] = called

    def learn_write(self, past: Past) -> None:
        """Without its references, which would keep a whole round's records alive."""
        nowhere = Origin(Link.NEW, past.site, 0, None, None)
        self.writes[past.site] = past._replace(origin=nowhere, stack=(), calls=(), move=None)
        if past.changed is not False:
            self.changes.add(past.site)


class Replay:
    def __init__(
        self,
        capture: Capture,
        lessons: Lessons,
        call_of: CallFinder,
        settle: Callable[[Allocation, Origin], None],
    ) -> None:
        self._capture = capture
        self._lessons = lessons
        self._call_of = call_of
        self._settle = settle
        self._written: dict[int, Block] = {}
        self.step: Step | None = None  # through which the value of the present probe arrived
        self.object_id = 0  # of that value

    def block_at(self, layout: Layout) -> Block | None:
        own = self._capture.blocks.get(layout.allocation or 0)
        block = None if own is None else self._capture.outermost(own)
        return block if block is not None and block.root is not None else None

    def has_write_since(self, array: Value, since: int) -> bool:
        block = self.block_at(array.layout) if array.layout else None
        return block is not None and block.written_at > since

    def note_updating(self, array: Value | None, is_under_way: bool) -> None:
        block = self.block_at(array.layout) if array and array.layout else None
        if block is not None:
            block.is_being_updated = is_under_way

    def lent_from(self, block: Block, value: Value) -> Allocation | None:
        """The record of this memory under another library, if the capture saw it cross over."""
        step = self.step if value.object_id == self.object_id else None
        if step is None or step.block is not block or not block.is_lent or step.clock < block.born:
            return None
        while step.parent is not None:
            if step.is_guessed and step.parent.clock != step.clock:
                return None
            step = step.parent
        return block.allocation

    def is_reborn(self, allocation: Allocation, block: Block, owner: int) -> bool:
        """An array that was seen to be made has taken a dead one's id and address."""
        root = block.root
        is_made = root is not None and block.is_fresh and root.object_id == owner
        return is_made and block.allocation is None and allocation.clock < block.born

    def adopt(self, block: Block, value: Value) -> None:
        """Tie an allocation to its block, and log the writes that it has missed."""
        allocation, root = value.allocation, block.root
        assert allocation is not None and root is not None
        if block.allocation is None:
            block.allocation = allocation
            if allocation.clock >= value.clock and not root.is_inspected:
                self._backdate(allocation, block, root)
        allocation.trained |= block.is_trained and block.allocation is allocation
        if block.allocation is allocation and block.changed_at > block.replayed_at:
            self._catch_up(block, allocation, value)

    def _backdate(self, allocation: Allocation, block: Block, root: Step) -> None:
        site = root.slot.site
        home = root.origin = allocation.home = Origin(Link.NEW, site, root.clock, None, None)
        self._as_last_called(home)
        allocation.born = site
        allocation.clock = root.clock
        allocation.foreign = not block.is_fresh

    def _catch_up(self, block: Block, allocation: Allocation, value: Value) -> None:
        since = block.replayed_at
        block.replayed_at = block.changed_at
        missed = [one for one in block.strokes or () if one.clock > since and not one.is_inspected]
        for stroke in missed:
            past = self._past(stroke, allocation, value)
            if past is not None:
                log.append(allocation, past)
                allocation.is_explained = True
        self._note_uses(block)
        if len(self._written) >= MAX_WRITTEN:
            self._written.pop(next(iter(self._written)))
        self._written[block.address] = block

    def _note_uses(self, block: Block) -> None:
        """Whether a writer went on to use what it wrote."""
        for step in {stroke.step for stroke in block.strokes or ()}:
            above: Step | None = step
            while above is not None:
                if above.origin is not None:
                    _note_use(above.origin, above)
                above = above.parent

    def settle(self) -> None:
        for block in list(self._written.values()):
            self._note_uses(block)

    def _past(self, stroke: Stroke, allocation: Allocation, like: Value) -> Past | None:
        assert like.layout is not None
        site = stroke.slot.site
        lesson = self._lessons.writes.get(site)
        whole = sketches.as_layout(stroke.sketch, like.layout)
        if lesson is not None and lesson.layout.library != whole.library:
            whole = replace(whole, type=lesson.layout.type, library=lesson.layout.library)
        low, high = whole.extent
        if like.layout.library == "torch" and stroke.step.block.is_lent:
            allocation.cover(low, high)
        if not allocation.start <= low < high <= allocation.start + allocation.size:
            return None
        origin = self.origin_of(stroke.step, like)
        if origin is None or (lesson is None and site.kind is Kind.CALL):
            return None
        is_idle = lesson is not None and site not in self._lessons.changes
        if lesson is None:
            how = How.UPDATE if site.kind is Kind.UPDATE else How.STORE
            lesson = Past(site, origin, whole, 0, how, name=site.name)
        part = _written_part(stroke, whole)
        stack, calls = self._callers(stroke)
        is_gathered = site.kind is Kind.CALL and not lesson.exact
        return lesson._replace(
            origin=origin,
            layout=part or whole,
            clock=stroke.clock,
            began=stroke.began if site.kind is Kind.UPDATE else 0,
            changed=None,
            exact=part is not None and not is_gathered,
            stack=stack,
            calls=calls,
            digest=None,
            version=None,
            sequence=None,
            stream=stroke.stream,
            is_replayed=True,
            is_usually_idle=is_idle and not lesson.exact and stroke.index is not True,
        )

    def _callers(self, stroke: Stroke) -> tuple[Stack, tuple[Call, ...]]:
        """The calls that the array was passed to, and that were still under way at the write."""
        stack = []
        calls = []
        step: Step | None = stroke.step
        while step is not None:
            argument, origin = step.argument, step.origin
            call = origin.call if isinstance(origin, Handle) else None
            is_own = step.holder == stroke.frame and step is stroke.step
            is_open = argument is not None and not 0 < argument.landed_at < stroke.clock
            if call is not None and (is_own or is_open):
                call.permits |= step.is_permitted
                calls.append(call)
            if argument is not None and is_open:
                site = argument.slot.site.parent
                stack.append((site.source.label, site.line, site.function))
            step = step.parent
        return tuple(stack[:MAX_STACK]), tuple(dict.fromkeys(calls))

    def origin_of(self, step: Step, like: Value) -> Origin | None:
        """`like` is an array that is at hand, in the same allocation."""
        allocation = like.allocation
        block = step.block
        if allocation is None or block.allocation is not allocation or step.clock < block.born:
            return None
        unmade = []
        above: Step | None = step
        while above is not None and above.origin is None:
            unmade.append(above)
            above = above.parent
        origin: Origin = allocation.home if above is None else above.origin
        for one in reversed(unmade):
            origin = one.origin = self._made(one, origin, like, allocation)
        return origin

    def _made(self, step: Step, parent: Origin, like: Value, allocation: Allocation) -> Origin:
        site: Site = step.slot.site
        layout = _layout_of(step, like)
        if step.parent is None:  # the analysis knew of this memory before the capture did
            return _guess(site, step.clock, layout, parent)
        if step.link == Link.GUESS:
            cached = self._from_cache(step, layout, allocation)
            if cached is not None:
                return cached
            is_first = step.parent.parent is None and step.parent.clock == step.clock
            return parent if is_first else _guess(site, step.clock, layout, allocation.home)
        known = _known_place(step, allocation) if step.is_guessed else None
        if known is not None:
            return known
        if step.is_view and step.link != Link.CALL:
            given = step.argument.slot.site if step.argument else site.target or site
            parent = Origin(Link.VIEW, given, step.clock, layout, parent)
        if step.link == Link.CALL or step.link == Link.RETURN:
            origin = Origin(Link(step.link), site, step.clock, layout, parent)
            self._as_last_called(origin)
        else:
            origin = self._handle(step, parent, layout, allocation)
        origin.guessed |= step.is_guessed
        origin.is_cut_short |= step.is_cut_short
        origin.checked = min(origin.checked, step.clock)  # its parent may have met later writes
        origin.is_replayed = True
        if origin.link is not Link.PARAMETER and origin.link is not Link.ITEM:
            self._settle(allocation, origin)
        return origin

    def _from_cache(
        self, step: Step, layout: Layout | None, allocation: Allocation
    ) -> Origin | None:
        """The capture cannot see into a memoised function, which gives back what it has kept."""
        called = self._lessons.calls.get(step.slot.site)
        callee = called.callee if called else None
        if callee is None or not callee.memoised:
            return None
        kept = (allocation.slots or {}).get(cache_of(callee))
        if kept is None:
            return None
        origin = Origin(Link.RETURN, step.slot.site, step.clock, layout, kept)
        origin.callee = callee
        origin.is_replayed = True
        return origin

    def _as_last_called(self, origin: Origin) -> None:
        called = self._lessons.calls.get(origin.site)
        if called is not None and origin.link is not Link.RETURN:
            origin.callee = called.callee
            origin.place = called.place
            origin.is_transfer = called.is_transfer and origin.link is Link.CALL
            origin.is_doubtful = called.is_doubtful

    def _handle(
        self, step: Step, parent: Origin, layout: Layout | None, allocation: Allocation
    ) -> Handle:
        site: Site = step.slot.site
        if site.kind is Kind.UPDATE and site.target is not None:
            site = site.target
        handle = Handle(Link(step.link), site, step.clock, layout, parent)
        handle.object_id = step.object_id
        handle.memory = allocation
        if isinstance(parent, Handle):
            handle.cuts = parent.cuts
            handle.route = parent.route
        if _is_variable(step, site):
            if site.home != MODULE and site.home == site.function:
                began = step.argument.passed_at if step.argument else 0
                handle.call = self._call_of(site, step.holder, began)
            if handle.call is not None and step.argument is not None:
                handle.call.site = step.argument.slot.site.parent
            return handle
        handle.holder = step.holder
        if step.is_guessed:
            handle.passing = handle.link is Link.KEEP
        elif site.kind is Kind.DISPLAY:
            handle.packed = not step.slot.is_lasting
            handle.passing = not self._lessons.lasts.get(site)
        elif site.arguments:
            handle.given = site.arguments[-1], True
            handle.passing = handle.link is Link.KEEP and not self._lessons.lasts.get(site)
        return handle

    def arrival(self, value: Value) -> Origin | None:
        """Where the present probe's value came from, if the capture saw that."""
        step = self.step
        if step is None or value.object_id != self.object_id or value.allocation is None:
            return None
        if step.origin is None and (step.is_guessed or step in self._capture.made):
            return None
        return self.origin_of(step, value)

    def variable(self, value: Value) -> Handle | None:
        """The binding that a name was just read from."""
        step = self.step
        if step is None or value.site.kind is not Kind.NAME:
            return None
        origin = self.arrival(value)
        is_bound = isinstance(origin, Handle) and origin.site.variable == value.site.variable
        return origin if isinstance(origin, Handle) and is_bound else None

    def returned(self, value: Value) -> Origin | None:
        """The return or yield, in an execution that was not inspected, that gave a result."""
        step = self.step
        if step is None or step.link != Link.RETURN or step.is_inspected:
            return None
        source = step.parent
        if source is not None and source.is_guessed and source.origin is None:
            return None  # the analysis may know the place that it came from
        return self.arrival(value)

    def stored(self, place: tuple[int, object], value: Value) -> Handle | None:
        """The store that put an array in an attribute or a container."""
        holder, key = place
        block = self.block_at(value.layout) if value.layout else None
        if block is None:
            return None
        step = self._capture.place(block, holder, 0, value.object_id)
        if step is None and type(key) is str:
            step = self._capture.place(block, holder, name_key(key), value.object_id)
        if step is None or (step.is_guessed and step.origin is None):
            return None
        origin = self.origin_of(step, value)
        return origin if isinstance(origin, Handle) else None

    def tie(self, made: list[Step], value: Value | None, handles: list[Handle]) -> None:
        """After an inspected probe: give each step that it made the origin that stands for it."""
        arrived = self.step
        if arrived is not None and arrived.is_guessed and arrived not in made:
            made = [arrived, *made]  # the analysis has made a guess of its own
        for step in made:
            if step.origin is not None:
                continue
            if step.link in _HELD and not step.is_guessed:
                origin: Origin | None = _taken(handles, step.object_id)
            else:
                origin = _own_origin(step, value)
            if origin is not None:
                step.origin = origin.tag or origin
                self._lessons.learn_fork(step.slot.site, origin)
            if isinstance(origin, Handle) and origin.call is not None and step.argument is not None:
                origin.call.site = origin.call.site or step.argument.slot.site.parent

    def outdated_in(self, container: object) -> set[int]:
        """The ids of its items that were written since they were kept."""
        return self._capture.outdated.get(id(container)) or set()


def _is_variable(step: Step, site: Site) -> bool:
    """And not an item of the list in a variable, which is met at the same site."""
    return site.kind in (Kind.NAME, Kind.BIND) and step.link != Link.KEEP


def _known_place(step: Step, allocation: Allocation) -> Handle | None:
    """The capture found an array in a place that only the analysis saw filled, as by a
    comprehension. One place must have one tag, or it would seem to diverge from itself."""
    site: Site = step.slot.site
    if _is_variable(step, site) or not step.holder:
        return None
    for (holder, key), handle in reversed((allocation.slots or {}).items()):
        is_there = holder == step.holder and (step.link == Link.KEEP or key == site.name)
        if is_there and handle.object_id == step.object_id:
            return handle
    return None


def _note_use(origin: Origin, step: Step) -> None:
    """Above it too, since the analysis makes origins that no step stands for."""
    for above in origin.lineage():
        if step.read_at <= above.read_at:
            return
        if step.read_at >= above.wrote_at:
            above.note_read(step.read_at)
        above.used_at = max(above.used_at, step.used_at)


def _taken(handles: list[Handle], object_id: int) -> Handle | None:
    for position, handle in enumerate(handles):
        if handle.object_id == object_id:
            return handles.pop(position)
    return None


def _own_origin(step: Step, value: Value | None) -> Origin | None:
    if value is None or value.origin is None or value.object_id != step.object_id:
        return None
    if step.is_guessed and step.link in _HELD and value.handle is not None:
        return value.handle
    origin = value.origin
    has_left = step.slot.leaves and origin.link is Link.RETURN and origin.site is value.site
    return origin.parent if has_left and step.link != Link.RETURN else origin


def _guess(site: Site, clock: int, layout: Layout | None, parent: Origin) -> Origin:
    origin = Origin(Link.GUESS, site, clock, layout, parent)
    origin.guessed = origin.is_replayed = True
    return origin


def _layout_of(step: Step, like: Value) -> Layout | None:
    if step.object_id == like.object_id or like.layout is None:
        return like.layout
    return None if step.sketch is None else sketches.as_layout(step.sketch, like.layout)


def _written_part(stroke: Stroke, whole: Layout) -> Layout | None:
    """None where it went somewhere within the array, as by a mask."""
    site: Site = stroke.slot.site
    place = site.target if site.kind is Kind.UPDATE else site
    if place is None or place.kind is not Kind.STORE_ITEM or place.index is None:
        return whole
    if stroke.is_whole:
        return whole
    if place.is_through_flat:
        return None
    index = stroke.index
    if place.index.slot < 0:
        literal = place.index.literal
        index = literal if type(literal) is tuple else (literal,)
        if not all(type(part) is int or part is None or part is Ellipsis for part in index):
            return None
    return indexed(whole, index) if index and index is not True else None
