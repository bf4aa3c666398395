"""What the observer tells the rules."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from .._analysis.layout import Layout
from .._analysis.verdicts import Gradient, Memory
from .source import Site
from .values import Allocation, Callee, Handle, Origin, Past, Value

Stack = tuple[tuple[str, int, str], ...]  # file, line, function; innermost caller first

_ARITHMETIC = ("Add", "Sub", "Mult", "Div", "add_", "sub_", "mul_", "div_")


class Conversion(NamedTuple):
    source: Value
    result: Value
    memory: Memory
    gradient: Gradient
    reason: str


class How(enum.Enum):
    STORE = enum.auto()  # new content, whatever was there
    UPDATE = enum.auto()  # content computed from the old
    MASKED = enum.auto()  # some elements replaced, chosen by a mask
    HIDDEN = enum.auto()  # somewhere inside a library call


class Write:
    """A write to `layout`, which is all of `target` or the part of it that an index selects."""

    before: int | None = None
    after: int | None = None
    index: Value | None = None
    returned = False  # a library call changed its main input, and gave that as its result
    rows_lost = False  # a shuffle ended with fewer distinct rows than it began with
    repeats = False  # its index arrays name some position twice
    expected: Any = None  # what the target should hold afterwards, where a source overlaps it
    arrived: bool | None = None  # and whether it does
    stack: Stack = ()
    sequence: tuple[int, int] | None = None
    clock = 0

    def __init__(
        self, site: Site, target: Value, layout: Layout, how: How, name: str, operands: list[Value]
    ) -> None:
        self.site, self.target, self.layout = site, target, layout
        self.how, self.name, self.operands = how, name, operands

    @property
    def changed(self) -> bool | None:
        if self.layout.device != "cpu" and self.name in _ARITHMETIC:
            return True  # a GPU is never read
        return None if self.before is None or self.after is None else self.before != self.after


class Operation:
    """A call, operator, subscript, attribute read or store, after it ran."""

    callee: Callee | None = None
    receiver: Value | None = None
    index: Value | None = None
    result: Value | None = None
    sequence: tuple[int, int] | None = None  # the thread, and its next autograd node, beforehand
    passing = False  # no operation at all: the value is tested or looped over
    conversions: tuple[Conversion, ...] = ()
    writes: tuple[Write, ...] = ()
    reads: tuple[Value, ...] = ()  # the inputs whose content it used
    unflagged: tuple[Value, ...] = ()  # inputs that required grad before the call, and not after
    sizes_only = False  # a legacy constructor was given a shape and no data

    def __init__(self, site: Site, inputs: list[Value], clock: int) -> None:
        self.site, self.inputs, self.clock = site, inputs, clock
        self.arguments: list[Value] = []
        self.keywords: dict[str, Value] = {}

    @property
    def name(self) -> str:
        return self.callee.name if self.callee else self.site.name


class Keep(NamedTuple):
    """A value was bound to a name, put in a container, returned or yielded."""

    site: Site
    value: Value
    container: Value | None  # as it was just before
    handle: Handle | None = None  # the name, if it was bound to one
    previous: Handle | None = None  # what that name held before
    key: str | None = None  # the place in the container that it replaces
    escapes: bool = False  # returned to code that is not observed


class Leaf(NamedTuple):
    """A tensor that can be trained."""

    identity: int
    layout: Layout
    allocation: Allocation | None
    has_grad: bool
    version: int | None


class Saved(NamedTuple):
    """A tensor saved for backward, and the writes to its bytes since."""

    node: str
    layout: Layout
    allocation: Allocation
    version: int | None
    writes: list[Past]
    changed: bool | None


class Backward(NamedTuple):
    site: Site
    root: Value
    nodes: set[int]
    leaves: dict[int, Leaf]
    saved: list[Saved]
    accumulates: bool  # backward() proper, not autograd.grad or create_graph


class Step(NamedTuple):
    site: Site
    optimizer: Value
    parameters: list[Leaf]
    in_a_module: Callable[[int], bool]  # valid only during the event


class Dangling(NamedTuple):
    view: Value
    made: Origin | None
    moved: Site | None


class Crash(NamedTuple):
    """An exception that the program did not handle."""

    error: str
    message: str
    operation: Operation
    saved: list[Saved]


class Observation(Protocol):
    """What a rule may ask of the observer."""

    @property
    def clock(self) -> int: ...

    def watched(self, site: Site, since: int) -> bool:
        """No execution of the statement has been skipped since then."""

    def name_watched(self, key: str, since: int, but: Site | None = None) -> bool:
        """The same, for every statement that mentions a name."""

    def writes_watched(self, since: int) -> bool:
        """The same, for every statement that has been seen to write."""

    def look_closer(self, site: Site) -> None:
        """Inspect the next few executions of everything. A site may ask a few times only."""

    def executions(self, site: Site) -> int: ...

    def stack(self) -> Stack:
        """The observed callers of the statement that is running."""


class Listener:
    """Receives the evidence as it comes. Values are plain, and may be kept."""

    def operation(self, operation: Operation) -> None: ...

    def before_write(self, write: Write) -> None: ...

    def write(self, write: Write) -> None: ...

    def keep(self, keep: Keep) -> None: ...

    def backward(self, backward: Backward) -> None:
        """Described before it ran, and told once it has ended without an error."""

    def step(self, step: Step) -> None: ...

    def dangling(self, dangling: Dangling) -> None: ...

    def crash(self, crash: Crash) -> None: ...
