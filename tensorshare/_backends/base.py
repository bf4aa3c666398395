"""What a back end provides for its library's arrays."""

from __future__ import annotations

import functools
import weakref
from dataclasses import dataclass
from typing import Any, TypeVar

from .._model.layout import Layout

T = TypeVar("T")
bases_of = type.__dict__["__mro__"].__get__
_namespace_of = type.__dict__["__dict__"].__get__


@dataclass(slots=True)
class Anchor:
    """What ties an object to its memory."""

    owner: int = 0  # id of the object that holds the allocation
    dangling: bool = False  # the owner no longer has these addresses
    version: int | None = None


NO_ANCHOR = Anchor()


class Backend:
    """Every method must leave the object as it was and run none of the user's code."""

    lends_from_arrays = False  # any `owner` is an array or tensor, which knows its own extent

    def claims(self, cls: type) -> bool:
        raise NotImplementedError

    def layout(self, obj: Any) -> Layout:
        raise NotImplementedError

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        owner = self.owner(obj)
        return NO_ANCHOR if owner is None else Anchor(id(owner))

    def locate(self, obj: Any) -> tuple[Layout, Anchor]:
        layout = self.layout(obj)
        return layout, self.anchor(obj, layout) if layout.allocation else NO_ANCHOR

    def digest(self, obj: Any) -> int | None:
        """What `contents.digest` gives for a small allocation, where there is a quicker way."""
        return None

    def owner(self, obj: Any) -> Any:
        """The object whose life is that of the memory. None where no such thing can be followed."""
        return None

    def keeper(self, obj: Any) -> tuple[Any, Backend]:
        """What lives as long as the object's memory does, and the back end that knows it."""
        return obj, self

    def whereabouts(self, keeper: Any) -> object:
        """Equal for as long as the keeper's memory stays where it is."""
        layout = self.layout(keeper)
        return [part.region for part in layout.parts or [layout]]

    def owns_its_memory(self, keeper: Any) -> bool:
        """Not a mapped file or a borrowed buffer, which could vanish while the keeper lives."""
        return False

    def reaches(self, result: Any, source: Layout, source_object: Any = None) -> bool | None:
        """Whether backward from `result` would arrive at the source."""
        return False


def weak_entry(obj: T, table: dict[int, Any]) -> weakref.ref[T]:
    """A weak reference that takes the object's id out of the table when it dies.

    The callback runs no Python code, in which an exception from a signal handler would be lost.
    """
    return weakref.ref(obj, functools.partial(table.pop, id(obj)))


def takes_weak_references(obj: object) -> bool:
    return type.__dict__["__weakrefoffset__"].__get__(type(obj)) != 0


def type_name(cls: type) -> str:
    return type.__dict__["__name__"].__get__(cls)


def inherits(cls: type, base: type) -> bool:
    """`issubclass` without any `__subclasscheck__` of the user's."""
    return type.__subclasscheck__(base, cls)


def class_attribute(cls: type, name: str) -> Any:
    """What the class defines under a name, with no descriptor run."""
    for base in bases_of(cls):
        namespace = _namespace_of(base)
        if name in namespace:
            return namespace[name]
    return None


def module_of(cls: type) -> str:
    try:
        module = type.__dict__["__module__"].__get__(cls)
    except AttributeError:  # a class made in C need not have one
        return ""
    return module if type(module) is str else ""
