"""The effects of one call, from the live objects at its start and at its end.

The audit and the decorator both ask here. An array counts as the caller's if it could be found in
an argument when the call began. The object's **state** is its attributes, and the global variables
that the function uses.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Collection, Iterator, Mapping

from .._analysis.context.arguments import Argument, Depth, Part, block_of, look_inside
from .._backends.compare import Item, item_of
from .._backends.containers import numbers_layout
from .._backends.passive import MISSING
from .._capture import Block, Capture
from .._capture.annotations import Followed
from .._model.definitions import Definition
from .._model.effects import BY_DECORATOR, EffectKind
from .._model.groups import overlapping_pairs
from .._model.layout import Layout, Trait
from .._model.source import Site
from .._model.verdicts import Memory, memory_verdict
from .._trace.effects import Case, Effect
from .cases import spread

MAX_TRACED = 4  # tensors of one argument, and of the result, between which a path is looked for
# No write shows on both sides of these.
_NEVER_WRITTEN_THROUGH = (Trait.IMMUTABLE, Trait.COPY_ON_WRITE)
_FIRST_STEP = re.compile(r"\.\w+|\['[A-Za-z_]{1,40}\d?'\]")

Owned = tuple[str, Part]  # with the name of its argument
Question = tuple[EffectKind, str]  # whether a call has an effect of this kind on this subject


def first_step(path: str) -> str:
    """Positions, and keys that look like data, differ from run to run."""
    step = _FIRST_STEP.match(path)
    return step[0] if step else "[*]" if path else ""


def _shared_pairs(these: list[Layout], those: list[Layout]) -> Iterator[tuple[int, int]]:
    if not these or not those:
        return
    for one, other in overlapping_pairs([*these, *those], split=len(these)):
        a, b = these[one], those[other - len(these)]
        is_safe = a.trait is Trait.IMMUTABLE or b.trait in _NEVER_WRITTEN_THROUGH
        if not is_safe and memory_verdict(a, b) is Memory.SHARED:
            yield one, other - len(these)


class State:
    """The arrays that a function's object and global variables hold at one moment."""

    def __init__(
        self,
        definition: Definition,
        held: Mapping[str, object],
        module: Mapping[str, object],
        depth: Depth,
        capture: Capture,
    ) -> None:
        self._definition = definition
        self._held = held
        self._module = module
        self._depth = depth
        self._capture = capture

    @functools.cached_property
    def _arrays(self) -> list[tuple[str, str, object, Block | None]]:
        """Each with its variable, and the path from there that tells which attribute it is."""
        receiver, capture = self._definition.receiver, self._capture
        holders = {receiver: self._held[receiver]} if receiver in self._held else {}
        for name in self._definition.globals:
            if capture.memory.kind_of(self._module.get(name)) >= Followed.CONTAINER:
                holders[name] = self._module[name]
        return [
            (name, path if name == receiver else "", array, block_of(capture, array))
            for name, holder in holders.items()
            for path, array in look_inside(holder, self._depth).found.items()
        ]

    def places_of(self, parts: list[Part]) -> list[tuple[int, str]]:
        """The positions of the parts whose memory it has, each with the place that has it."""
        blocks = {part.block for part in parts}
        near = [
            (name + first_step(path), item_of("", array).layout)
            for name, path, array, block in (self._arrays if parts else ())
            if None in blocks or block in blocks
        ]
        pairs = _shared_pairs([part.layout for part in parts], [layout for _, layout in near])
        return [(one, near[other][0]) for one, other in pairs]

    def kept(self, parts: list[Owned]) -> list[tuple[str, Part, str]]:
        places = self.places_of([part for _, part in parts])
        return [(*parts[position], place) for position, place in places]


class Call:
    def __init__(
        self,
        definition: Definition,
        given: Mapping[str, object],
        module: Mapping[str, object],
        depth: Depth,
        capture: Capture,
        case: Case,
    ) -> None:
        """`module` has the function's global variables."""
        given = spread(given, definition.keywords)
        self.case = case
        self._definition = definition
        self._depth = depth
        self._capture = capture
        self._began = capture.clock
        self._own = {id(given[definition.receiver])} if definition.receiver in given else set()
        self.arguments = {
            name: Argument(obj, depth, capture, self._own)
            for name, obj in given.items()
            if name != definition.receiver and capture.memory.kind_of(obj) >= Followed.OBJECT
        }
        self._subjects = [
            name
            for name, argument in self.arguments.items()
            if argument.is_readable or numbers_layout(given[name]) is not None
        ]
        parts = [(name, part) for name, one in self.arguments.items() for part in one.parts]
        kept = State(definition, given, module, depth, capture).kept(parts) if parts else []
        self._kept_before = {(name, part.path) for name, part, _ in kept}
        self._takes_gradients = self._is_grad_enabled()
        self.results: tuple[object, ...] = ()  # what it returned; nothing if it raised
        self.effects: list[Effect] = []
        self.spared: set[Question] = set()  # what it could have done, and was seen not to

    def _is_grad_enabled(self) -> bool:
        """Or the function has switched that off itself."""
        if self._definition.declared.get(EffectKind.CUTS) == BY_DECORATOR:
            return True
        return self._capture.memory.tensor is not None and sys.modules["torch"].is_grad_enabled()

    def end(self, held: Mapping[str, object], module: Mapping[str, object]) -> None:
        """`held` has those arguments that can still be had."""
        held = spread(held, self._definition.keywords)
        for name, argument in self.arguments.items():
            argument.end(held.get(name, MISSING))
        living = [(name, part) for name, one in self.arguments.items() for part in one.living]
        result = self.results[0] if self.results else None
        is_plain = self._capture.memory.kind_of(result) < Followed.OBJECT or id(result) in self._own
        returned = [] if is_plain else look_inside(result, self._depth, self._own).items
        self._note_changes()
        state = State(self._definition, held, module, self._depth, self._capture)
        self._note_keeps(living, state)
        if returned:
            own = self._note_aliases(living, returned)
            self._note_state(own, state)
        self._note_cuts(returned)
        if not self.results or self._definition.is_generator:
            self.spared.clear()  # it has not run to its end
        self.spared -= {(effect.kind, effect.subject) for effect in self.effects}
        self.results = ()

    def _add(
        self, kind: EffectKind, name: str, part: Part, site: Site | None = None, holder: str = ""
    ) -> None:
        self.effects.append(Effect(kind, name, first_step(part.path), holder, site, part.block))

    def _spare(self, kind: EffectKind, but: Collection[str] = ()) -> None:
        self.spared.update((kind, name) for name in self._subjects if name not in but)

    def _note_changes(self) -> None:
        for name, argument in self.arguments.items():
            for path, part in argument.changed.items():
                if part is None:
                    self.effects.append(Effect(EffectKind.CHANGES, name, first_step(path)))
                elif part.layout.trait is not Trait.OBJECTS:
                    writes = (entry.slot.site for entry in argument.writes_to(part))
                    self._add(EffectKind.CHANGES, name, part, next(writes, None))
        unsure = [name for name, argument in self.arguments.items() if argument.is_unsure]
        self._spare(EffectKind.CHANGES, but=unsure)

    def _note_keeps(self, living: list[Owned], state: State) -> None:
        """An array that was there before, as when a method passes its own, tells nothing."""
        kept = [*state.kept(living), *self._put_in(living)] if living else []
        for name, part, place in kept:
            if (name, part.path) not in self._kept_before:
                self._add(EffectKind.KEEPS, name, part, self._store_of(part), place)
        self._spare(EffectKind.KEEPS, but={name for name, _ in self._kept_before})

    def _put_in(self, living: list[Owned]) -> Iterator[tuple[str, Part, str]]:
        """Into another argument, as by `history.append(x)`."""
        for holder, argument in self.arguments.items():
            if not argument.gained:
                continue
            others = [(name, part) for name, part in living if name != holder]
            layouts = [part.layout for _, part in others]
            had = {one for one, _ in _shared_pairs(layouts, [p.layout for p in argument.parts])}
            for one, _ in _shared_pairs(layouts, argument.gained):
                if one not in had:
                    yield *others[one], holder

    def _store_of(self, part: Part) -> Site | None:
        places = (part.block.places or {}).values() if part.block else ()
        stores = (one for one in places if one.clock > self._began and one.is_lasting)
        return next((store.site for store in stores if not store.guessed), None)

    def _note_aliases(self, living: list[Owned], returned: list[Item]) -> list[Item]:
        """Gives the results that are no argument's."""
        layouts = [part.layout for _, part in living]
        pairs = list(_shared_pairs(layouts, [item.layout for item in returned]))
        for one, _ in pairs:
            self._add(EffectKind.RETURNS_ALIAS, *living[one])
        lost = [
            name
            for name, argument in self.arguments.items()
            if any(part.block is None and part not in argument.living for part in argument.parts)
        ]
        self._spare(EffectKind.RETURNS_ALIAS, but=lost)
        aliases = {other for _, other in pairs}
        return [item for position, item in enumerate(returned) if position not in aliases]

    def _note_state(self, returned: list[Item], state: State) -> None:
        returned = [item for item in returned if item.layout.trait not in _NEVER_WRITTEN_THROUGH]
        parts = [Part("", item.layout, block_of(self._capture, item.obj)) for item in returned]
        found = state.places_of(parts)
        for position, place in found:
            self._add(EffectKind.RETURNS_STATE, place, parts[position])
        if returned and not found:
            self.spared.add((EffectKind.RETURNS_STATE, ""))

    def _note_cuts(self, returned: list[Item]) -> None:
        """It gives real numbers, and backward from none of them would reach the argument."""
        real = [item for item in returned if _is_real(item.layout)]
        gives_a_number = any(type(result) is float for result in self.results)
        if not self._takes_gradients or not (real or gives_a_number):
            return
        with_graphs = [item for item in real if item.layout.requires_grad]
        for name, argument in self.arguments.items():
            tracked = [part for part in argument.parts if _takes_a_gradient(part.layout)]
            reaches = _reaches(with_graphs, tracked) if tracked else None
            if reaches:
                self.spared.add((EffectKind.CUTS, name))
            elif reaches is not None:
                self._add(EffectKind.CUTS, name, tracked[0]._replace(path=""))


def _is_real(layout: Layout) -> bool:
    return "float" in (layout.dtype or "") or "complex" in (layout.dtype or "")


def _takes_a_gradient(layout: Layout) -> bool:
    return bool(layout.requires_grad and layout.edge) and not layout.made_under_no_grad


def _reaches(results: list[Item], sources: list[Part]) -> bool | None:
    """None if that cannot be told."""
    is_known = not results or max(len(results), len(sources)) <= MAX_TRACED
    for result in results[:MAX_TRACED]:
        for source in sources[:MAX_TRACED]:
            answer = result.backend and result.backend.reaches(result.obj, source.layout)
            if answer:
                return True
            is_known &= answer is not None
    return False if is_known else None
