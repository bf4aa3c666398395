"""What the observer tells the rules, and what they may ask of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from .._model.callee import Callee
from .._model.layout import Layout, format_bytes
from .._model.source import Site
from .._model.verdicts import Gradient, Memory
from .._model.vocabulary import GATHERING_WRITERS
from .allocations import Allocation, How, Past, Stack
from .devices import Race, StaleInput
from .divergences import Divergence
from .ledger import Hiding, Ledger
from .libraries import Hoard, UseAfterChange
from .parameters import Leaf, Model
from .references import Call, Cut, Reference
from .values import Value

FREED_GRAPH = "backward through the graph a second time"  # in the message of torch's exception


class Conversion(NamedTuple):
    source: Value
    result: Value
    memory: Memory
    gradient: Gradient
    reason: str


class Write:
    """A write to `layout`, which is all of `target` or the part of it that an index selects."""

    changed: bool | None = None  # None where the content cannot be read
    index: Value | None = None
    is_located = True  # or else it went somewhere within `layout`, as by an array of indices
    rows_lost = False  # a shuffle ended with fewer distinct rows than it began with
    repeats = False  # its index arrays name some position twice
    arrived: bool | None = None  # whether an overlapping source came through whole
    difference: int | None = None  # if it is not exact: the bytes of its extent, old XOR new
    stack: Stack = ()

    def __init__(
        self, site: Site, target: Value, layout: Layout, how: How, name: str, operands: list[Value]
    ) -> None:
        self.site = site
        self.target = target
        self.layout = layout
        self.how = how
        self.name = name
        self.operands = operands

    @property
    def is_exact(self) -> bool:
        """Every byte of `layout` is written, and not just some within it."""
        gathers = self.name in GATHERING_WRITERS or not self.is_located
        spares_some = self.target.type == "MaskedArray"
        return not (gathers or spares_some) and self.how not in (How.HIDDEN, How.MASKED)


class Operation:
    """A call, operator, subscript, attribute read or store, after it ran."""

    callee: Callee | None = None
    receiver: Value | None = None
    index: Value | None = None
    result: Value | None = None
    sequence: tuple[int, int] | None = None  # the thread, and its next autograd node, beforehand
    conversions: tuple[Conversion, ...] = ()
    writes: tuple[Write, ...] = ()
    reads: Sequence[Value] = ()  # the inputs whose content it used
    has_no_effect = False  # a library's call left all that it was handed as it was
    is_transfer = False  # it shared, and would copy between the host and a GPU
    sizes_only = False  # a legacy constructor was given a shape and no data

    def __init__(self, site: Site, clock: int) -> None:
        self.site = site
        self.name = site.name
        self.clock = clock
        self.inputs: list[Value] = []
        self.arguments: list[Value] = []
        self.keywords: dict[str, Value] = {}


class Keep(NamedTuple):
    """A value was bound to a name, put in a container, returned or yielded."""

    site: Site
    value: Value
    container: Value | None  # as it was just before
    handle: Reference | None = None  # the name, if it was bound to one
    key: str | None = None  # the place in the container that it replaces
    escapes: bool = False  # returned to code that is not observed
    replaced: Reference | None = None  # what the name stood for until then


class Rebinding(NamedTuple):
    """`tensor.data = data`."""

    site: Site
    tensor: Value  # as it was before
    data: Value


class Leak(NamedTuple):
    """A deep copy of a model holds a function that still reaches the original's weights."""

    site: Site
    copy: int  # its id
    original: str
    path: str  # of the function, in the copy
    held: str  # the variable through which it reaches them
    is_called: bool  # it is a hook, or the model's own code names it


class SharedLayer(NamedTuple):
    """A model was given another's weights to copy, and has some of the other's very own."""

    site: Site
    paths: dict[int, str]  # of those, by their identities
    others: frozenset[int]  # the identities of the copy's own parameters
    born: tuple[Site, ...] = ()  # as in the first one's record


class Repeat(NamedTuple):
    """One layer or parameter was put in a container several times by one expression."""

    site: Site
    identities: frozenset[int]
    times: int


class Buffer(NamedTuple):
    """A module's buffer, or other tensor attribute, that has an autograd graph."""

    name: str
    allocation: Allocation | None
    node: int
    holds_earlier: bool  # its graph includes the one that it had at the last look


class Saved(NamedTuple):
    """A tensor saved for backward, and the writes to its bytes since."""

    node: str
    layout: Layout
    allocation: Allocation
    version: int | None
    writes: list[Past]
    changed: bool


class Term(NamedTuple):
    """One of the terms whose sum is the loss."""

    leaves: frozenset[int]
    cuts: tuple[Cut, ...]  # those that it has come through


class Backward(NamedTuple):
    site: Site
    cuts: tuple[Cut, ...]  # those that the loss has come through
    nodes: set[int]
    leaves: dict[int, Leaf]
    saved: list[Saved]
    accumulates: bool  # backward() proper, not autograd.grad or create_graph
    buffers: list[Buffer]
    terms: list[Term]  # only if there are cuts, and several terms
    scored: set[int]  # the leaves of a last layer whose output is itself the loss


class Step(NamedTuple):
    site: Site
    parameters: list[Leaf]
    backward: Backward | None  # the latest, if that was inspected


class Dangling(NamedTuple):
    view: Value
    made: Reference | None
    moved: Site | None


class StaleFile(NamedTuple):
    """An array is about to be read, and the file that it was mapped from has other bytes now."""

    mapped: Site
    path: str
    written: Site
    stack: Stack
    array: Value
    read: Site
    has_shrunk: bool  # so the read may kill the process


@dataclass(slots=True)
class Freeing:
    """A backward pass that did not retain its graph."""

    site: Site
    sequence: int  # the number of the next autograd node
    clock: int


class Holder(NamedTuple):
    """A model's attribute or buffer that has a graph."""

    path: str
    node: int
    stored: Site | None  # the assignment, if observed code made it


class Reuse(NamedTuple):
    """Backward has met a graph that an earlier pass freed."""

    earlier: Freeing
    nodes: frozenset[int]  # the old ones that the new graph is joined to
    holder: Holder | None  # one that is in the graph
    is_trained: bool  # an optimizer holds a tensor behind those nodes


class Crash(NamedTuple):
    """An exception that the program did not handle."""

    error: str
    message: str
    operation: Operation
    backward: Backward | None  # if it was raised inside one
    is_grad_enabled: bool = True
    grad_mode_set_at: Site | None = None
    # Each of these is looked for only if the message speaks of it:
    reuse: Reuse | None = None
    hidden: tuple[Hiding, ...] = ()
    with_graphs: tuple[Holder, ...] = ()


class Copies(NamedTuple):
    """What some sites have copied, over all their executions."""

    total: int  # in bytes
    largest: int
    is_estimate: bool

    def __str__(self) -> str:
        return f"{'~' * self.is_estimate}{format_bytes(self.total)}"


class Coverage(Protocol):
    """What sampling has and has not seen."""

    clock: int  # counts probes, and so orders all evidence

    def writes_watched(self, since: int) -> bool:
        """No statement that has been seen to write has been skipped since then."""

    def look_closer(self, site: Site) -> None:
        """Inspect the next few executions of everything. A site may ask a few times only."""

    def has_sampled(self, site: Site) -> bool:
        """It has run so often in this round that some executions may not have been inspected."""

    def executions(self, site: Site) -> int: ...


class Observation(Protocol):
    """What a rule may ask of the observer."""

    @property
    def sampler(self) -> Coverage: ...

    def stack(self) -> Stack:
        """The observed callers of the statement that is running."""

    def calls(self) -> tuple[Call, ...]:
        """The calls that are under way, innermost first."""

    def fingerprint(self, layout: Layout) -> int | None:
        """Of the elements as they are now."""

    def ledger(self) -> Ledger:
        """Of training, up to this moment."""

    def copies_at(self, sites: Sequence[Site]) -> Copies:
        """As the report's table has it."""

    def draw_lost_write(self, write: Write, copy: Reference) -> None:
        """Ask for a map of the copy, beside its source."""

    def draw_harm(self, divergence: Divergence) -> None:
        """Ask for a map of its allocation, in place of the first that the same lines made."""

    def backwards_watched(self, since: int) -> bool:
        """Every backward pass since then was inspected."""

    def divergences(self) -> Sequence[Divergence]: ...


class Listener:
    """Receives the evidence as it comes. Values are plain, and may be kept."""

    tensors_only: ClassVar[bool] = False  # it hears only of statements that showed a tensor

    def wants(self, site: Site) -> bool:
        """Whether to hear of the operations at a site. Asked once for each."""
        return True

    def operation(self, operation: Operation) -> None: ...

    def before_write(self, write: Write) -> None: ...

    def write(self, write: Write) -> None: ...

    def keep(self, keep: Keep) -> None: ...

    def rebinding(self, rebinding: Rebinding) -> None: ...

    def gradient_read(self, tensor: Value) -> None:
        """The program reads `.grad` of this tensor."""

    def leak(self, leak: Leak) -> None: ...

    def backward(self, backward: Backward) -> None:
        """Described before it ran, and told once it has ended without an error."""

    def step(self, step: Step) -> None: ...

    def shared_layer(self, shared: SharedLayer) -> None: ...

    def model(self, model: Model) -> None:
        """It is new, or its parameters are not those that it had."""

    def repeat(self, repeat: Repeat) -> None: ...

    def dangling(self, dangling: Dangling) -> None: ...

    def race(self, race: Race) -> None: ...

    def stale_input(self, stale: StaleInput) -> None: ...

    def use_after_change(self, use: UseAfterChange) -> None: ...

    def stale_file(self, stale: StaleFile) -> None: ...

    def hoard(self, hoard: Hoard) -> None: ...

    def crash(self, crash: Crash) -> None: ...
