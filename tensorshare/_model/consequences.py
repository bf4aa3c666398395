"""What a pair of verdicts means for the program, in the user's own names."""

from __future__ import annotations

from .layout import Layout, Trait
from .verdicts import Gradient, Memory


def of_memory(memory: Memory, layouts: tuple[Layout, Layout], source: str, result: str) -> str:
    if memory is Memory.ALIASED:
        return f"Changing `{source}` will change `{result}`: they are the same object."
    if memory is Memory.COPIED:
        return f"Changing `{source}` will not change `{result}`: each has its own memory."
    if memory is Memory.DISJOINT:
        return f"Changing `{source}` will not change `{result}`: they lie side by side."
    if memory is Memory.UNKNOWN:
        return f"Whether changing `{source}` will change `{result}` is unknown."
    old, new = layouts
    if old.trait is Trait.COPY_ON_WRITE:
        return f"`{source}` and `{result}` share memory until `{source}` is changed."
    if old.trait is Trait.IMMUTABLE or old.writable is False:
        return f"`{result}` uses the memory of `{source}`, which is read-only."
    part = " where they overlap" if old.bytes != new.bytes or old.address != new.address else ""
    return f"Changing `{source}` will change `{result}`{part}: they share memory."


def of_gradient(gradient: Gradient, source: str, result: str) -> str:
    if gradient is Gradient.FLOWS:
        return f"Gradients will flow from `{result}` back to `{source}`."
    if gradient is Gradient.CUT:
        return f"Gradients will not flow from `{result}` back to `{source}`."
    if gradient is Gradient.UNTRACKED:
        return f"`{source}` takes no gradients."
    return f"Whether gradients will reach `{source}` is unknown."
