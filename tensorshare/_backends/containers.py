"""The arrays inside lists, dicts, dataclasses, modules and optimizers, each with its path."""

from __future__ import annotations

import enum
import types
from collections import ChainMap, OrderedDict, UserDict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from functools import partial
from itertools import compress, islice
from typing import Any

from .._model.layout import Layout, Trait
from . import backend_of
from .base import class_attribute, inherits, module_of, type_name, weak_entry
from .closures import held_by
from .passive import MISSING, MODULE_TABLES, attribute, entries, is_module, is_optimizer, namespace

_SEQUENCES: tuple[Any, ...] = (list, tuple, deque, set, frozenset)
_SCALARS = {id(bool): "bool", id(int): "int", id(float): "float", id(complex): "complex"}
_ATOMS = frozenset((*_SCALARS, id(str), id(type(None))))
_MAY_BE_EMPTY = frozenset(map(id, (dict, OrderedDict, list, tuple, set)))
_DOTTED, _NUMBERED = ".{}".format, "[{}]".format
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType)
_DICT_VALUES: type = type(vars(types).values())
_maxlen_of = vars(deque)["maxlen"].__get__
_MAX_NESTING = 64
_MAX_PATH = 120
Place = tuple[str, tuple[int, object], object]  # path; holder and key; the array
Keyed = tuple[str, object, object]  # one step of a path; its key; the item
# What writes a key as one step of a path, and the keys with their items.
Opened = tuple[Callable[[Any], str], Iterable[tuple[Any, Any]]]


class Reach(enum.IntEnum):
    """How far a search for arrays goes. Each includes those before it."""

    CONTAINERS = enum.auto()  # with dataclasses, optimizers, and what a module registers
    OBJECTS = enum.auto()  # the attributes of any other instance
    ATTRIBUTES = enum.auto()  # a module's other public attributes
    PRIVATE = enum.auto()  # and its private ones
    CLOSURES = enum.auto()  # what functions and hooks hold on to


Opener = Callable[[Any, int | None, Reach], Opened | None]
_openers: dict[int, tuple[Opener, object]] = {}  # by the id of a class, until that dies


def scalar_dtype(obj: Any) -> str | None:
    cls = type(obj)
    if id(cls) in _SCALARS:
        return _SCALARS[id(cls)]
    if module_of(cls) == "numpy" and class_attribute(cls, "is_integer") is not None:
        return type_name(cls)
    return None


def numbers_layout(obj: Any) -> Layout | None:
    """A scalar or nested list of numbers, judged by the start of its first row."""
    shape: list[int] = []
    item, row = obj, [obj]
    while (type(item) is list or type(item) is tuple) and len(shape) < _MAX_NESTING:
        shape.append(len(item))
        if not item:
            return None
        item, row = item[0], item[:12]
    dtype = scalar_dtype(item)
    if dtype is None or not all(map(scalar_dtype, row)):  # a record such as (step, array)
        return None
    layout = Layout(type_name(type(obj)), "python", "cpu", dtype, tuple(shape), None, 8)
    layout.writable, layout.trait = type(obj) is list, Trait.OBJECTS
    return layout


def _queued(obj: Any) -> Any:
    """The items of a `queue.Queue`; anything else as it is."""
    return attribute(obj, "queue", obj) if module_of(type(obj)) == "queue" else obj


def length(obj: Any) -> int | None:
    cls = type(obj)
    if cls is list or cls is tuple or cls is dict:
        return len(obj)
    obj = _queued(obj)
    for base in (dict, *_SEQUENCES):
        if inherits(type(obj), base):
            return base.__len__(obj)
    return None


def is_bounded(obj: Any) -> bool:
    return inherits(type(obj), deque) and _maxlen_of(obj) is not None


def _ends(base: Any, obj: Any, width: int | None) -> Iterable[tuple[int, Any]]:
    """Every item, or the first and last few of a long sequence."""
    count = base.__len__(obj)
    if width is None or count <= width or base in (set, frozenset):
        return list(enumerate(islice(base.__iter__(obj), width)))
    half = width // 2
    last = [base.__getitem__(obj, i) for i in range(count - half, count)]
    return [*enumerate(islice(base.__iter__(obj), half)), *enumerate(last, count - half)]


def _key_text(key: Any) -> str:
    plain = type(key) is str or type(key) is int
    return f"[{key!r}]" if plain else f"[<{type_name(type(key))}>]"


def _of_dict(obj: Any, width: int | None, reach: Reach) -> Opened:
    pairs = dict.items(obj)
    if width is None or len(pairs) <= width:
        return _key_text, list(pairs)
    last = list(islice(reversed(pairs), width // 2))[::-1]
    return _key_text, [*islice(pairs, width // 2), *last]


def _of_sequence(base: Any, fields: Any, obj: Any, width: int | None, reach: Reach) -> Opened:
    if type(fields) is tuple and len(fields) == base.__len__(obj):
        return _DOTTED, [(fields[number], item) for number, item in _ends(base, obj, width)]
    return _NUMBERED, _ends(base, obj, width)


def _of_module(obj: Any, width: int | None, reach: Reach) -> Opened:
    stored = namespace(obj).copy()
    pairs: list[tuple[object, object]] = []
    for name in MODULE_TABLES:
        table = stored.pop(name, None)
        pairs += (table if type(table) is dict else entries(table)).items()
    if reach >= Reach.PRIVATE:
        pairs += stored.items()
    elif reach >= Reach.ATTRIBUTES:
        pairs += [(name, value) for name, value in stored.items() if not name.startswith("_")]
    return _DOTTED, pairs


def _of_optimizer(obj: Any, width: int | None, reach: Reach) -> Opened:
    state = list(entries(attribute(obj, "state")).values())
    return _DOTTED, [("param_groups", attribute(obj, "param_groups", [])), ("state", state)]


def _of_fields(names: Iterable[str], obj: Any, width: int | None, reach: Reach) -> Opened:
    return _DOTTED, [(name, attribute(obj, name)) for name in names]


def _of_instance(
    needed: Reach | None, slots: Iterable[str], obj: Any, width: int | None, reach: Reach
) -> Opened | None:
    """Its attributes count from the `needed` reach on, if at all."""
    if reach >= Reach.CLOSURES and (held := list(held_by(obj))):
        return ".<{}>".format, held
    if needed is None or reach < needed:
        return None
    pairs = [*namespace(obj).items(), *[(name, attribute(obj, name)) for name in slots]]
    return (_DOTTED, pairs) if pairs else None


def _opener_for(obj: Any) -> Opener:
    """It holds no class of the program's."""
    cls = type(obj)
    if inherits(cls, dict):
        return _of_dict
    for base in _SEQUENCES:
        if inherits(cls, base):
            return partial(_of_sequence, base, class_attribute(cls, "_fields"))
    if cls is _DICT_VALUES:
        return lambda obj, width, _: (_NUMBERED, list(enumerate(islice(obj, width))))
    if inherits(cls, UserDict):
        return lambda obj, width, reach: _opened(attribute(obj, "data"), width, reach)
    if inherits(cls, ChainMap):
        return lambda obj, width, reach: _of_dict(entries(obj), width, reach)
    if module_of(cls) == "queue" and _queued(obj) is not obj:
        return lambda obj, width, reach: _opened(attribute(obj, "queue", None), width, reach)
    if is_module(obj):
        return _of_module
    if is_optimizer(obj):
        return _of_optimizer
    fields = class_attribute(cls, "__dataclass_fields__")
    if type(fields) is dict:
        return partial(_of_fields, list(fields))
    if any(inherits(cls, code) for code in _CODE) or _is_the_shell(cls):
        return partial(_of_instance, None, ())
    slots = class_attribute(cls, "__slots__")
    needed = Reach.CONTAINERS if cls is types.SimpleNamespace else Reach.OBJECTS
    return partial(_of_instance, needed, slots if type(slots) in (tuple, list) else ())


def _opened(obj: Any, width: int | None, reach: Reach) -> Opened | None:
    cls = type(obj)
    known = _openers.get(id(cls))
    if known is None:
        known = _openers[id(cls)] = _opener_for(obj), weak_entry(cls, _openers)
    return known[0](obj, width, reach)


def children(obj: Any, width: int | None, reach: Reach) -> Iterable[tuple[str, Any]] | None:
    """None for what is no container."""
    found = _opened(obj, width, reach)
    return None if found is None else [(found[0](key), value) for key, value in found[1]]


def _is_the_shell(cls: type) -> bool:
    """Through IPython's own objects, every variable of a notebook would be found again."""
    return module_of(cls).startswith(("IPython.", "ipykernel."))


def members(
    root: Any,
    *,
    limit: int | None = None,
    width: int | None = None,
    reach: Reach = Reach.CONTAINERS,
    repeats: int = 0,
    on_limit: Callable[[], object] = int,
    is_by_level: bool = False,
    skipped: Collection[int] = (),
) -> Iterator[tuple[str, Any]]:
    """Arrays in order, depth first. `limit` bounds the objects visited, `width` one container's
    share. Up to `repeats` times, a layer or container that stands in a second place is entered
    again. By level, a limit cuts off what lies deepest. Objects whose ids are `skipped` are left
    out."""
    pending: deque[tuple[str, Any]] = deque([("", root)])
    entered: dict[int, tuple[Any, str]] = {}
    visits = 0
    while pending and (limit is None or visits < limit):
        path, obj = pending.popleft() if is_by_level else pending.pop()
        visits += 1
        if id(obj) in skipped:
            continue
        if repeats and id(obj) in entered and _stands_again(obj, path, entered[id(obj)][1]):
            repeats -= 1
            del entered[id(obj)]
        if backend_of(obj) is not None:
            yield path, obj
        elif id(obj) not in entered and (found := _opened(obj, width, reach)) is not None:
            entered[id(obj)] = obj, path
            # Without this cap, paths through a very deep container cost its depth squared.
            stem = path if len(path) < 400 else f"{path[:100]}…{path[-200:]}"
            step, pairs = found
            inner = [
                (stem + step(key), value)
                for key, value in pairs
                if (value if id(type(value)) in _MAY_BE_EMPTY else id(type(value)) not in _ATOMS)
            ]
            pending.extend(inner if is_by_level else reversed(inner))
    if pending:
        on_limit()


def _stands_again(obj: object, path: str, earlier: str) -> bool:
    is_inside_itself = path.startswith((f"{earlier}.", f"{earlier}["))
    is_plain = type(obj) is list or type(obj) is tuple or type(obj) is dict
    return not is_inside_itself and (is_plain or is_module(obj))


class Inside:
    """As `members` finds, with the id of the container that each array is directly in."""

    def __init__(self, root: object, limit: int, width: int, wanted: Set[int]) -> None:
        """Of a long container only the ends are entered, and the items whose ids are `wanted`."""
        self.places: list[Place] = []
        self.singled_out: list[Place] = []
        self.objects: set[str] = set()  # the types that are no array, number, text or container
        self.is_partial = False
        self._limit = limit
        self._width = width
        self._entered = {id(root): root}
        self._gather(root, "", _keyed(root, width), self.places)
        if wanted and self.is_partial:
            seen = {place for _, place, _ in self.places}
            items = [one for one in _with_ids(root, wanted) if (id(root), one[1]) not in seen]
            self._gather(root, "", items, self.singled_out)
        self._entered.clear()

    def _gather(self, obj: object, path: str, items: list[Keyed], found: list[Place]) -> None:
        self.is_partial |= (length(obj) or 0) > self._width
        for step, key, item in items:
            if backend_of(item) is not None:
                found.append((path + step, (id(obj), key), item))
                continue
            if length(item) is None and scalar_dtype(item) is None:
                self.objects.add(type_name(type(item)))
            has_room = len(self._entered) < self._limit and len(path) < _MAX_PATH
            self.is_partial |= not has_room
            if has_room and id(item) not in self._entered:
                self._entered[id(item)] = item
                self._gather(item, path + step, _keyed(item, self._width), found)


def _with_ids(container: Any, wanted: Set[int]) -> list[Keyed]:
    """The search runs in C, since the container may be very long."""
    most = 2 * len(wanted)  # enough to show that one stands in two places
    if inherits(type(container), dict):
        is_wanted = map(wanted.__contains__, map(id, dict.values(container)))
        pairs = list(islice(compress(dict.items(container), is_wanted), most))
        return [(_key_text(key), _key_of(_key_text(key)), item) for key, item in pairs]
    for base in (list, tuple, deque):
        if inherits(type(container), base):
            is_wanted = map(wanted.__contains__, map(id, base.__iter__(container)))
            items = compress(enumerate(base.__iter__(container)), is_wanted)
            return [(f"[{n}]", n, item) for n, item in list(islice(items, most))]
    return []


def _keyed(obj: Any, width: int) -> list[Keyed]:
    cls = type(obj)
    if (cls is list or cls is tuple) and len(obj) <= width:
        return [(f"[{n}]", n, v) for n, v in enumerate(obj) if id(type(v)) not in _ATOMS]
    found = children(obj, width, Reach.CONTAINERS) or ()
    return [(s, _key_of(s), v) for s, v in found if id(type(v)) not in _ATOMS and v is not MISSING]


def _key_of(step: str) -> object:
    """The attribute, string or integer in one step of a path."""
    if step.startswith("."):
        return step[1:]
    inside = step[1:-1]
    if inside.startswith(("'", '"')):
        return inside[1:-1]
    return None if inside.startswith("<") else int(inside)


def inner_lists(root: Any) -> set[int]:
    """Ids of the lists in a nest of lists: the only parts of it that a write can change."""
    entered: dict[int, Any] = {}
    pending = [root]
    while pending:
        obj = pending.pop()
        if (type(obj) is list or type(obj) is tuple) and id(obj) not in entered:
            entered[id(obj)] = obj
            if obj and id(type(obj[0])) not in _ATOMS:
                pending.extend(obj)
    return {key for key, obj in entered.items() if type(obj) is list}
