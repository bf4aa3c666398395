"""What all the executions of one expression have shown. An edit changes every one of them."""

from __future__ import annotations

import functools
from typing import Protocol


class Writers(Protocol):
    writers: int  # how many were written through
    idle_writers: int  # how many of those have not been read since their last write
    uses_writes: bool  # one was read after some write through it


@functools.lru_cache(maxsize=4096)
def _with(kinds: frozenset[str], kind: str) -> frozenset[str]:
    """Thousands of expressions then share one set."""
    return kinds | {kind}


class Sightings:
    """Defaults are class attributes, since most expressions never show an array."""

    kinds: frozenset[str] = frozenset()  # the library of each array, and any other value's type
    searched: frozenset[str] = frozenset()  # the types that were looked over for the next fact
    refuses_deep_copy = False  # it gave something that holds a lock, say, or a tensor with a graph
    holds_more_than_arrays = False  # it gave a list with a number or another list among them
    mixes_dtypes = False  # a write, whose result would have another dtype if it were out of place
    is_read_only = False  # an attribute that cannot be set, such as a property with no setter
    is_given_to_a_hook = False  # a parameter, by which torch hands a layer's input or output over
    replaces_a_parameter = False  # a store, where a module takes nothing but a `Parameter`

    # The counts of its references, once a write through one has reached another reader or a weight.
    heard: Writers | None = None

    def add_kind(self, kind: str) -> None:
        self.kinds = _with(self.kinds, kind)

    def add_searched(self, type_name: str) -> None:
        self.searched = _with(self.searched, type_name)

    @property
    def is_mixed(self) -> bool:
        return len(self.kinds) > 1

    def writes_only_for_others(self, *, is_lasting: bool = False) -> bool:
        """Whether a copy here would leave writes that nothing reads.

        A variable ends with its call, so its last write has to be read: a loop that only feeds
        each update into the next still works for the caller. A lasting owner may be read later.
        """
        heard = self.heard
        if heard is None or not heard.writers:
            return False
        return not heard.uses_writes if is_lasting else heard.idle_writers == heard.writers
