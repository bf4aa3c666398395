"""The one table of signs that a divergence did harm, or was meant.

Each sign is a question about the forks, the write and the read, and none looks at how they are
spelt. A divergence is a finding if it shows a sign of harm that no sign of intent answers. Most
signs of intent speak only of the write, so they cannot answer harm that shows in the read.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import NamedTuple

from ..._trace.allocations import How
from ..._trace.divergences import Divergence
from . import harm, intent, sides

WRITE_THROUGH, STALE_SNAPSHOT = "write-through", "stale-snapshot"


class Scope(enum.IntEnum):
    """What a sign speaks of. Intent answers harm of its own scope, and of those before it."""

    WRITE = enum.auto()
    KEEP = enum.auto()
    READ = enum.auto()


class Sign(NamedTuple):
    name: str
    holds: Callable[[Divergence], bool]
    scope: Scope
    weight: int  # for ranking suspects
    says: str
    rule: str = ""  # for a sign of harm


_W, _K, _R = Scope
HARM = (
    Sign(
        "expected-unchanged",
        harm.expected_unchanged,
        _R,
        9,
        "the assertion expected the values from before the write",
        WRITE_THROUGH,
    ),
    Sign(
        "taken-as-two",
        harm.taken_as_two,
        _R,
        9,
        "one operation takes the same bytes as two things",
        STALE_SNAPSHOT,
    ),
    Sign(
        "restored-onto-itself",
        harm.restored_onto_itself,
        _R,
        9,
        "it restores nothing",
        STALE_SNAPSHOT,
    ),
    Sign(
        "kept-again",
        harm.kept_again,
        _R,
        8,
        "every entry now shows the latest content",
        STALE_SNAPSHOT,
    ),
    Sign(
        "kept-among-copies",
        harm.kept_among_copies,
        _R,
        8,
        "the other entries are copies, and this one has moved on",
        STALE_SNAPSHOT,
    ),
    Sign(
        "immutable-changed",
        harm.immutable_changed,
        _R,
        8,
        "its library promises that it never changes",
        STALE_SNAPSHOT,
    ),
    Sign(
        "fetch-changes-the-store",
        harm.fetch_changes_the_store,
        _R,
        8,
        "the next fetch starts from the changed values",
        WRITE_THROUGH,
    ),
    Sign(
        "kept-as-the-best",
        harm.kept_as_the_best,
        _K,
        7,
        "it was kept for one moment, and has moved on",
        STALE_SNAPSHOT,
    ),
    Sign(
        "both-sides-update",
        harm.both_sides_update,
        _K,
        7,
        "two owners each update it as their own",
        WRITE_THROUGH,
    ),
    Sign(
        "two-entries-in-one",
        harm.two_entries_in_one,
        _K,
        7,
        "two entries of one container are the same array",
        WRITE_THROUGH,
    ),
    Sign(
        "own-on-another-branch",
        harm.own_on_another_branch,
        _K,
        6,
        "on another branch the writer has an array of its own",
        WRITE_THROUGH,
    ),
    Sign(
        "left-half-done",
        harm.left_half_done,
        _K,
        6,
        "the function raised before it stored the new value, and the old one is gone",
        WRITE_THROUGH,
    ),
    Sign(
        "changed-under-a-second-name",
        harm.changed_under_a_second_name,
        _K,
        6,
        "it has followed the first name",
        STALE_SNAPSHOT,
    ),
    Sign(
        "reaches-the-caller",
        harm.reaches_the_caller,
        _W,
        6,
        "the caller goes on with the changed values",
        WRITE_THROUGH,
    ),
    Sign(
        "taken-for-a-copy",
        harm.taken_for_a_copy,
        _W,
        6,
        "it is used with the changed values",
        WRITE_THROUGH,
    ),
)
INTENT = (
    Sign(
        "checked-by-a-test",
        intent.checked_by_a_test,
        _R,
        1,
        "an assertion accepts the changed values",
    ),
    Sign(
        "declared-in-place",
        intent.declared_in_place,
        _K,
        3,
        "a name, an option or a docstring says that it writes",
    ),
    Sign(
        "stores-it-back", intent.stores_it_back, _W, 3, "the writer stores the result in its source"
    ),
    Sign(
        "returns-nothing",
        intent.returns_nothing,
        _W,
        3,
        "the caller takes no array from the function, so the write is its purpose",
    ),
    Sign(
        "helps-its-caller", intent.helps_its_caller, _W, 2, "a private helper works for its caller"
    ),
    Sign(
        "no-other-purpose",
        intent.has_no_other_purpose,
        _W,
        2,
        "the writer does not use what it wrote",
    ),
    Sign(
        "fills-a-buffer", intent.fills_a_buffer, _W, 3, "the write fills an empty or whole buffer"
    ),
    Sign(
        "updates-parameters",
        intent.updates_parameters,
        _W,
        3,
        "the write changes a model's parameters",
    ),
    Sign(
        "advances-state", intent.advances_state, _W, 3, "the write gathers data into stored state"
    ),
)


class Reading(NamedTuple):
    """What the signs say of one divergence."""

    harm: list[Sign]
    intent: list[Sign]

    @property
    def unanswered(self) -> Sign | None:
        reach = max((sign.scope for sign in self.intent), default=0)
        return next((sign for sign in self.harm if sign.scope > reach), None)

    @property
    def weight(self) -> int:
        """The best that a sign of harm has left, after the signs of intent that answer it."""

        def against(scope: Scope) -> int:
            return sum(sign.weight for sign in self.intent if sign.scope >= scope)

        left = (sign.weight - against(sign.scope) for sign in self.harm)
        return max(left, default=-against(Scope.WRITE)) + len(self.harm)


def is_routine(d: Divergence, reading: Reading) -> bool:
    """An initialisation, or an update of weights that only one owner goes on to use."""
    layouts = (step.layout for step in d.write.origin.lineage() if step.layout is not None)
    is_weight = intent.updates_parameters(d) or any(
        layout.type == "Parameter" for layout in layouts
    )
    if not is_weight or d.failed or any(sign.scope > Scope.WRITE for sign in reading.harm):
        return False
    if sides.was_kept_to_be_read(d) or sides.is_a_hooks_write_to_a_weight(d):
        return False
    is_initialised = d.write.how is How.STORE and not d.write.takes_data
    if is_initialised:
        return True
    sides_used = (*sides.before_the_change(d), *(d.writer if d.allocation.is_a_model else ()))
    has_two_owners = any(not step.guessed for step in sides.keeps(sides_used))
    return not has_two_owners and (not reading.harm or not sides.was_used(d))


def read(divergence: Divergence) -> Reading:
    if divergence.read.is_guess:  # it may have come from the writer, and be no divergence at all
        return Reading([], [])
    of_harm = [sign for sign in HARM if sign.holds(divergence)]
    of_intent = [sign for sign in INTENT if sign.holds(divergence)]
    return Reading(of_harm, of_intent)
