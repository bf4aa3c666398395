"""One line on why a verdict came out as it did."""

from __future__ import annotations

from typing import NamedTuple

from .layout import Layout, Trait
from .verdicts import Gradient, Memory


class Request(NamedTuple):
    """What the call asked for, where that is known. It explains a verdict and never decides one."""

    name: str = ""
    dtype: bool = False
    device: bool = False
    layout: bool = False
    reshape: bool = False
    copy: bool = False
    gather: bool = False
    no_grad: bool = False


NO_REQUEST = Request()


def reason(
    source: Layout, result: Layout, memory: Memory, gradient: Gradient, request: Request
) -> str:
    if memory is Memory.COPIED:
        text = _why_copied(source, result, request)
    elif memory is Memory.UNKNOWN:
        opaque = [p.opaque for side in (source, result) for p in (side, *side.parts) if p.opaque]
        text = opaque[0] if opaque else "the strides are too intricate to compare exactly"
    elif memory is Memory.DISJOINT:
        empty = not source.size or not result.size
        text = "an empty view covers no byte" if empty else "same allocation, no byte in common"
    else:
        text = _why_shared(source, result, memory, request)
    if gradient is Gradient.CUT and memory is Memory.ALIASED and not result.requires_grad:
        return f"{text}, with requires_grad cleared"
    if gradient is Gradient.CUT:
        return f"{text}; {_why_cut(result, request)}"
    if gradient is Gradient.UNKNOWN and memory is not Memory.UNKNOWN:
        return f"{text}; the autograd graph cannot be followed here"
    return text


def _why_shared(source: Layout, result: Layout, memory: Memory, request: Request) -> str:
    luck = [f"on {result.device}"] if request.device else []
    if request.dtype and source.dtype == result.dtype:
        luck.append(str(result.dtype))
    if request.layout or (request.reshape and source.contiguous):
        luck.append("contiguous")
    if luck:
        return "already " + " and ".join(luck)
    if memory is Memory.ALIASED:
        return "the same object"
    if source.parts or result.parts:
        text = "a buffer in common"
    elif source.dtype != result.dtype:
        text = f"{source.dtype} bytes read as {result.dtype}"
    elif source.address == result.address and source.bytes == result.bytes:
        text = "same address"
    else:
        text = "a view"
    lazy = Trait.COPY_ON_WRITE in (source.trait, result.trait)
    return f"{text}, copy-on-write" if lazy else text


def _why_copied(source: Layout, result: Layout, request: Request) -> str:
    for side in (source, result):
        if side.address is not None:
            continue
        if side.trait is Trait.OBJECTS:
            holds = "holds Python objects" if side.shape else "is a Python object"
            return f"{'an' if side.type[0] in 'aeiou' else 'a'} {side.type} {holds}"
        if side.trait is Trait.PRIVATE:
            return f"{side.type} keeps its own buffer"
    if source.trait is Trait.LAZY_COPY is result.trait:
        return "a lazy copy, made at the first write"
    unnumbered = "cuda" in (source.device, result.device) and source.space == result.space
    if source.device != result.device and not unnumbered:
        return f"moved from {source.device} to {result.device}"
    if source.dtype != result.dtype and source.dtype and result.dtype:
        return f"dtype changed from {source.dtype} to {result.dtype}"
    if request.gather:
        return "a mask or index array gathers into new memory"
    if request.copy:
        return f"{request.name} always copies"
    if not source.contiguous and result.contiguous and source.size == result.size:
        if source.shape == result.shape:
            return f"strides {source.strides} are not contiguous"
        target = "flat" if len(result.shape or ()) == 1 else f"as {result.shape}"
        return f"strides {source.strides} cannot be viewed {target}"
    return "another allocation"


def _why_cut(result: Layout, request: Request) -> str:
    if result.is_leaf is None and not result.requires_grad:
        return "no gradient record"
    if result.dtype and "float" not in result.dtype and "complex" not in result.dtype:
        return f"{result.dtype} carries no gradient"
    if request.no_grad or result.made_under_no_grad:
        return "made under no_grad"
    if result.requires_grad and result.is_leaf:
        return "a new leaf"
    return "its graph does not lead to the source" if result.requires_grad else "detached"
