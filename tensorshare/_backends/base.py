"""What a back end provides for its library's arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._analysis.layout import Layout


class Anchor(NamedTuple):
    """What ties an object to its memory. Used at once and dropped: `witness` is a live object."""

    owner: int = 0  # id of the object that holds the allocation
    witness: Any = None  # safe to refer to weakly; the memory lives at least as long
    readable: bool = False  # the owner vouches for these addresses right now
    dangling: bool = False  # the owner no longer has these addresses
    version: int | None = None


NO_ANCHOR = Anchor()


class Backend:
    """Every method must leave the object as it was and run none of the user's code."""

    def claims(self, cls: type) -> bool:
        raise NotImplementedError

    def layout(self, obj: Any) -> Layout:
        raise NotImplementedError

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        return NO_ANCHOR

    def reaches(self, result: Any, source: Layout, source_object: Any = None) -> bool | None:
        """Whether backward from `result` would arrive at the source."""
        return False


def type_name(cls: type) -> str:
    return type.__dict__["__name__"].__get__(cls)


def inherits(cls: type, base: type) -> bool:
    """`issubclass` without any `__subclasscheck__` of the user's."""
    return type.__subclasscheck__(base, cls)


def class_attribute(cls: type, name: str) -> Any:
    """What the class defines under a name, with no descriptor run."""
    for base in type.__dict__["__mro__"].__get__(cls):
        namespace = type.__dict__["__dict__"].__get__(base)
        if name in namespace:
            return namespace[name]
    return None


def module_of(cls: type) -> str:
    try:
        module = type.__dict__["__module__"].__get__(cls)
    except AttributeError:  # a class made in C need not have one
        return ""
    return module if type(module) is str else ""
