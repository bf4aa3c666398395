"""Objects as they were seen: which bytes they cover, and where they came from."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._analysis.layout import Layout
from .source import Site

MAX_LINEAGE = 32


class Past(NamedTuple):
    """A write, as its allocation remembers it."""

    site: Site
    layout: Layout
    clock: int
    before: int | None  # fingerprint of the bytes before the write
    version: int | None  # the target's version counter before the write
    sequence: tuple[int, int] | None  # thread, and the number of the next autograd node
    stack: tuple[tuple[str, int, str], ...]


class Allocation:
    """One block of memory, shared by every value that lies in it."""

    __slots__ = ("born", "clock", "frame", "moved", "notes", "size", "writes", "written")

    def __init__(self, size: int, born: Site, clock: int, frame: int) -> None:
        self.size, self.born, self.clock, self.frame = size, born, clock, frame
        self.writes: list[Past] = []  # the latest few
        self.written = 0  # how many were seen
        self.moved: Site | None = None  # where its owner gave it up
        self.notes: dict[str, Any] = {}  # a rule's own state, which dies with the memory


class Link(enum.Enum):
    """One step in the way from an allocation's owner to a value."""

    NEW = enum.auto()
    COPY = enum.auto()
    VIEW = enum.auto()  # a subscript or attribute of an array
    CALL = enum.auto()  # a call that could have copied, and shared
    ITEM = enum.auto()  # taken from a container
    RETURN = enum.auto()
    NAME = enum.auto()
    PARAMETER = enum.auto()


class Origin:
    """How a value was obtained. Parents share its memory; a copy starts a new line."""

    __slots__ = ("callee", "clock", "copied", "data", "depth", "layout", "link", "parent", "site")

    def __init__(
        self, link: Link, site: Site, clock: int, layout: Layout | None, parent: Origin | None
    ) -> None:
        self.link, self.site, self.clock, self.layout = link, site, clock, layout
        self.data: int = parent.data if parent else clock  # equal along views and copies alike
        self.parent: Origin | None = parent if parent and parent.depth < MAX_LINEAGE else None
        self.depth: int = self.parent.depth + 1 if self.parent else 0
        self.callee: Callee | None = None
        self.copied: Copied | None = None

    def lineage(self) -> Iterator[Origin]:
        """From this step back to the owner."""
        step: Origin | None = self
        while step is not None:
            yield step
            step = step.parent

    @property
    def root(self) -> Origin:
        return self.parent.root if self.parent else self


class Copied(NamedTuple):
    """The source of a copy."""

    site: Site
    layout: Layout
    reason: str
    ownerless: bool  # nothing in the program names it, or what it is a view of
    explicit: bool  # by a call that always copies


class Held(NamedTuple):
    """An array inside a named value, as it was when the name was bound."""

    layout: Layout
    allocation: Allocation
    content: int | None
    written: int


class Handle(Origin):
    """A variable or attribute, from one assignment to the next."""

    __slots__ = ("cuts", "frame", "held", "key", "length", "object_id", "rekept", "uses", "written")

    def __init__(self, link: Link, site: Site, clock: int, value: Value, key: str, frame: int):
        super().__init__(link, site, clock, value.layout, value.origin)
        self.key, self.frame, self.object_id, self.cuts = key, frame, value.object_id, value.cuts
        self.held = {
            array.layout.region: Held(
                array.layout, array.allocation, array.content, array.allocation.written
            )
            for array in value.arrays()
            if array.layout and array.allocation
        }
        self.written = False  # through this name or something taken from it
        self.rekept = False  # the name had these bytes before, with other content
        self.uses, self.length = 0, value.length


class Cut(NamedTuple):
    """A conversion that a value has come through, and that backward cannot cross."""

    site: Site
    source: Site
    edge: tuple[Any, ...] | None
    leaves: frozenset[int]  # the trainable tensors behind the source
    explicit: bool  # only detach() or no_grad so far: cutting is all that these do
    from_container: bool
    left_torch: bool = False
    added: bool = False  # it is now a constant term of a differentiable scalar


class Callee(NamedTuple):
    name: str
    package: str  # the top-level module
    module: str = ""
    observed: bool = False  # its own statements are watched
    native: bool = True  # not Python, so it cannot drop its arguments early
    is_class: bool = False
    memoised: bool = False
    is_module: bool = False


class Sort(enum.Enum):
    OTHER = enum.auto()
    ARRAY = enum.auto()
    NUMBERS = enum.auto()  # a scalar, or a nested list of them
    CONTAINER = enum.auto()
    MODULE = enum.auto()
    OPTIMIZER = enum.auto()
    DTYPE = enum.auto()
    DEVICE = enum.auto()
    GRAD_MODE = enum.auto()


class Value:
    """One object at one probe. Its defaults are class attributes, to keep making one cheap."""

    sort = Sort.OTHER
    clock = 0
    stores = False  # the attribute about to be read from it is a stored one, not a property
    layout: Layout | None = None
    allocation: Allocation | None = None
    owner = 0  # id of the object that holds the allocation
    fingerprint: int | None = None
    version: int | None = None
    read_only: Origin | None = None  # where memory that its owner declares read-only was taken
    members: tuple[Value, ...] = ()
    length: int | None = None
    key = ""  # its path inside a container
    temporary = False
    origin: Origin | None = None
    handle: Handle | None = None
    cuts: tuple[Cut, ...] = ()
    leaves: frozenset[int] = frozenset()  # behind it, when it is about to be cut off
    plain: Any = None  # the value itself, for a number, a short string or a basic index
    masks = False  # as an index
    callee: Callee | None = None
    path: tuple[Any, ...] | None = None  # how to find the object again without holding it
    numbers: tuple[Any, ...] | None = None  # a sample of its elements, while a call is under way

    def __init__(self, site: Site, object_id: int, type_name: str) -> None:
        self.site, self.object_id, self.type = site, object_id, type_name

    def arrays(self) -> tuple[Value, ...]:
        return (self,) if self.sort is Sort.ARRAY else self.members

    @property
    def content(self) -> int | None:
        """Differs once the elements do. A GPU is never read, so there its version counter stands
        in, for a tensor that covers everything that the counter does."""
        layout = self.layout
        if layout is None or layout.device == "cpu":
            return self.fingerprint
        return self.version if layout.bytes == layout.allocation_bytes else None

    def has_bytes_of(self, other: Value) -> bool:
        if self.layout is None or other.layout is None or self.allocation is None:
            return False
        return self.allocation is other.allocation and self.layout.extent == other.layout.extent

    def lineage(self) -> Iterator[Origin]:
        return self.origin.lineage() if self.origin else iter(())

    def handles(self) -> list[Handle]:
        """The names that it was reached through, nearest first."""
        return [step for step in self.lineage() if isinstance(step, Handle)]

    @property
    def requires_grad(self) -> bool:
        return bool(self.layout and self.layout.requires_grad)

    @property
    def text(self) -> str:
        return self.site.text + self.key

    @property
    def is_parameter(self) -> bool:
        return bool(self.layout and self.layout.requires_grad and self.layout.is_leaf)
