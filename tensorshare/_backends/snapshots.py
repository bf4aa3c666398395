"""Every byte of some objects, digested, to tell afterwards whether any has changed."""

from __future__ import annotations

import hashlib
from typing import Any

from .._model.layout import Trait
from .._system.reading import MAX_PIECES
from . import contents
from .base import NO_ANCHOR
from .compare import Item, items_of
from .containers import Reach, children, scalar_dtype

WHOLE_BYTES = 1 << 22


def _digest_numbers(root: Any, digest: Any) -> None:
    pending, entered = [root], {}
    while pending:
        obj = pending.pop()
        if scalar_dtype(obj) is not None:
            digest.update(f"{obj!r},".encode())
        elif (
            id(obj) not in entered and (found := children(obj, None, Reach.CONTAINERS)) is not None
        ):
            entered[id(obj)], inside = obj, [value for _, value in found]
            digest.update(b"[%d" % len(inside))
            pending.extend(inside)


def _digest_sample(item: Item, digest: Any) -> None:
    """The version counter, and some elements if they can be read without a transfer."""
    layout = item.layout
    anchor = item.backend.anchor(item.obj, layout) if item.backend else NO_ANCHOR
    digest.update(str(anchor.version).encode())
    digest.update(str(contents.fingerprint(layout, MAX_PIECES)).encode())


def _digest(item: Item, sampled: bool = False) -> bytes | None:
    """None when the content is out of reach."""
    layout, digest = item.layout, hashlib.sha1(usedforsecurity=False)
    if sampled and layout.address and (layout.bytes > WHOLE_BYTES or layout.device != "cpu"):
        _digest_sample(item, digest)
    elif layout.trait is Trait.OBJECTS:
        _digest_numbers(item.obj, digest)
    elif layout.opaque:
        return None
    elif layout.library == "pillow":
        digest.update(item.obj.tobytes())
    elif layout.library == "tensorflow" and layout.writable:
        digest.update(item.obj.numpy().tobytes())
    elif layout.library == "torch" and layout.address and layout.device != "cpu":
        return _digest(items_of(item.obj.detach().cpu())[0])
    elif item.backend is None or item.backend.anchor(item.obj, layout).dangling:
        return None
    else:
        for part in layout.parts or [layout]:
            if part.address is None or part.device != "cpu":
                return None
            for chunk in contents.chunks(part):
                if chunk is None:
                    return None
                digest.update(chunk)
    return digest.digest()


class Snapshot:
    """Of the arrays in one object. It holds no reference to them."""

    def __init__(self, items: list[Item], *, sampled: bool = False) -> None:
        self._sampled = sampled
        self._parts = {item.path: (item.layout, _digest(item, sampled)) for item in items}
        self.requires_grad = any(layout.requires_grad for layout, _ in self._parts.values())

    def unreadable(self) -> list[tuple[str, str]]:
        hidden = (
            (path, layout) for path, (layout, digest) in self._parts.items() if digest is None
        )
        return [(path, layout.opaque or "its memory cannot be read") for path, layout in hidden]

    def changes(self, items: list[Item]) -> list[tuple[str, str]]:
        """The path of each part that differs now, and how."""
        now, found = Snapshot(items, sampled=self._sampled)._parts, []
        for path in {**self._parts, **now}:
            if path not in now or path not in self._parts:
                found.append((path, "was added" if path in now else "was removed"))
                continue
            (old, old_digest), (new, new_digest) = self._parts[path], now[path]
            if (old.shape, old.dtype) != (new.shape, new.dtype):
                found.append(
                    (path, f"went from {old.dtype} {old.shape} to {new.dtype} {new.shape}")
                )
            elif old_digest != new_digest:
                found.append((path, "has other values"))
            elif old.requires_grad != new.requires_grad:
                found.append((path, f"has requires_grad={new.requires_grad} now"))
        return found
