"""Chooses the calls of one function that an audit looks at.

Every call is put in a **case** by what it was given: the types, dtypes and layouts of its arrays,
and its flags. That costs about as much as one probe. Searching the arguments and comparing their
bytes costs a hundred times more, so it is done for the first calls of each case, and ever fewer
after that. The counts start anew in each round, so each test has its own calls looked at. In a
large suite, an **inner** call, which is made for one of those, is looked at only in a share of the
tests once its case has been met in several.
"""

from __future__ import annotations

from typing import Any

from .following import Capture, key_of
from .log import HASH_MASK, mixed
from .peeking import array_flags, callers_frame, callers_identity, field, identity
from .records import CONTAINER, MODEL, NDARRAY, OBJECT, TENSOR

MAX_CASES = 256  # of one function in one round
FAMILIAR = 4  # rounds that have looked at a case
MAX_KEYWORDS = 8  # items of a dict that count for its case
CLASS_NAME = type.__dict__["__name__"]
LAYOUT_FLAGS = 0x403  # NumPy's, for the two dense orders and for being writable


class Entrance:
    """Rewritten code calls `enter`, and while `boundary.lower` is false also `give` and `leave`.

    `function` has the methods that `auditor.py` lists, and `words` are the strings in its code.
    """

    def __init__(self, capture: Capture, boundary: Any, function: Any, words: Any) -> None:
        self.capture = capture
        self.boundary = boundary
        self.function = function
        self.words = words
        self.has_options = False  # its object has attributes such as `copy` or `inplace`
        self.round = -1
        self.counts: dict[int, int] = {}  # the calls of each case
        self.rounds: dict[int, int] = {}  # that have looked at each
        self.pending: dict[int, Any] = {}  # those that are being looked at, by their frames

    def enter(self, *values: object) -> None:
        try:
            self.enter_from(callers_frame(), values)
        except RecursionError:
            return

    def enter_from(self, frame: Any, values: tuple[Any, ...]) -> None:
        try:
            is_due = self.is_due(self.case_of(values))
        except Exception as error:
            self.capture.analysis.failed(error)
            return
        if is_due:
            self.function.enter(frame, values)

    def await_end(self, frame: int, call: object) -> None:
        self.capture.audited_now += frame not in self.pending
        self.pending[frame] = call
        self.boundary.lower = False

    def give(self, result: object) -> object:
        """Of a `return` or a `yield`."""
        call = self.pending.get(callers_identity())
        if call is not None:
            call.results = (result,)
        return result

    def leave(self, *values: object) -> None:
        call = self.pending.pop(callers_identity(), None)
        self.boundary.lower = not self.pending
        if call is None:
            return
        self.capture.audited_now -= 1
        try:
            self.function.leave(call, callers_frame(), values)
        except RecursionError:
            return

    def is_due(self, case: int) -> bool:
        capture = self.capture
        if self.round != capture.round:
            self.round = capture.round
            self.counts = {}
        count: int = self.counts.get(case, 0) + 1
        if count == 1 and len(self.counts) >= MAX_CASES:
            return False
        rounds: int = self.rounds.get(case, 0)
        if rounds >= FAMILIAR and capture.audited_now and not capture.audits_inner_calls:
            return False
        self.counts[case] = count
        if count == 1 and len(self.rounds) < MAX_CASES * FAMILIAR:
            self.rounds[case] = rounds + 1
        if count <= capture.audited_at_first:
            return True
        while count % 16 == 0:
            count //= 16
        return count == 1

    def case_of(self, values: tuple[Any, ...]) -> int:
        memory = self.capture.memory
        case: int = memory.tensor is not None and memory.is_grad_enabled()
        case = 2 * case + (self.capture.audited_now > 0)
        for value in values:
            case = mixed(case, self.traits_of(value))
            if type(value) is list or type(value) is tuple:
                case = mixed(case, self.traits_of(value[0]) if value else 0)
            elif type(value) is dict and len(value) <= MAX_KEYWORDS:
                for item in list(value.values()):
                    case = mixed(case, self.traits_of(item))
        if self.has_options:
            case = mixed(case, self.function.options_of(values[0]))
        return case

    def traits_of(self, value: Any) -> int:
        memory = self.capture.memory
        kind: int = memory.kind_of(value)
        traits: int = identity(type(value)) & HASH_MASK
        if kind == NDARRAY:
            dimensions: int = field(memory.ndim, value)
            number: int = field(memory.dtype, value).num
            return mixed(mixed(traits, number), array_flags(value) & LAYOUT_FLAGS | dimensions << 2)
        if kind == TENSOR:
            return mixed(traits, hash(memory.asked(memory.tensor_traits, value)) & HASH_MASK)
        if kind in (OBJECT, MODEL):  # some libraries make a class for each instance
            return key_of(field(CLASS_NAME, type(value)))
        if kind >= CONTAINER:
            return traits
        if type(value) is bool or type(value) is int or type(value) is float:
            return traits + (not value)
        is_a_word = type(value) is str and value in self.words
        return mixed(traits, key_of(value)) if is_a_word else traits
