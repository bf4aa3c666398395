"""Every byte of some objects, digested, to tell afterwards whether any has changed."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

from .._model.layout import Layout, Trait
from . import contents
from .base import NO_ANCHOR
from .compare import Item, items_of
from .containers import Reach, children, scalar_dtype

WHOLE_BYTES = 1 << 22
BYTES_FOR_A_SAMPLE = 4096  # of the limit on whole arrays: the higher that is, the more elements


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


def _digest_bytes(layout: Layout) -> bytes | None:
    """By address, so it needs no object."""
    digest = hashlib.sha1(usedforsecurity=False)
    for part in layout.parts or [layout]:
        if part.address is None or part.device != "cpu":
            return None
        for chunk in contents.chunks(part):
            if chunk is None:
                return None
            digest.update(chunk)
    return digest.digest()


def digest_of(item: Item) -> bytes | None:
    """Of all its content. None when that is out of reach."""
    layout, digest = item.layout, hashlib.sha1(usedforsecurity=False)
    if layout.trait is Trait.OBJECTS:
        _digest_numbers(item.obj, digest)
    elif layout.opaque:
        return None
    elif layout.library == "pillow":
        digest.update(item.obj.tobytes())
    elif layout.library == "tensorflow" and layout.writable:
        digest.update(item.obj.numpy().tobytes())
    elif layout.library == "torch" and layout.address and layout.device != "cpu":
        return _digest_of_a_download(item)
    elif item.backend is None or item.backend.anchor(item.obj, layout).dangling:
        return None
    else:
        return _digest_bytes(layout)
    return digest.digest()


def _digest_of_a_download(item: Item) -> bytes | None:
    """While a CUDA graph is being captured, a download would make the capture fail."""
    if item.layout.space == "cuda" and sys.modules["torch"].cuda.is_current_stream_capturing():
        return None
    return digest_of(items_of(item.obj.detach().cpu())[0])


def _was_out_of_reach(layout: Layout, *digests: object) -> bool:
    """A device's memory that could not be read at one time has not changed for that."""
    return layout.device != "cpu" and None in digests


class Sample(NamedTuple):
    version: int | None
    elements: list[int | None]  # digests of some, if they can be read without a transfer


class Snapshot:
    """Of the arrays in one object. It holds no reference to them."""

    def __init__(self, items: list[Item], *, whole_bytes: int | None = None) -> None:
        """With `whole_bytes`, an array that is larger, or on a GPU, is only sampled."""
        self._whole_bytes = whole_bytes
        self._parts = {item.path: (item.layout, self._content_of(item)) for item in items}
        self.requires_grad = any(layout.requires_grad for layout, _ in self._parts.values())

    def _content_of(self, item: Item) -> bytes | Sample | None:
        layout, most = item.layout, self._whole_bytes
        has_memory = layout.address or layout.parts
        if most is None or not has_memory or (layout.bytes <= most and layout.device == "cpu"):
            return digest_of(item)
        anchor = item.backend.anchor(item.obj, layout) if item.backend else NO_ANCHOR
        return Sample(anchor.version, self._sample_of(layout))

    def _sample_of(self, layout: Layout) -> list[int | None]:
        count = (self._whole_bytes or 0) // BYTES_FOR_A_SAMPLE
        return [contents.fingerprint(part, count) for part in layout.parts or [layout]]

    def is_sampled(self, path: str) -> bool:
        return isinstance(self._parts[path][1], Sample)

    def has_other_bytes(self, path: str) -> bool:
        """Where a part lay. The caller knows that this memory is still there."""
        layout, old = self._parts[path]
        if isinstance(old, Sample):
            return old.elements != self._sample_of(layout)
        new = _digest_bytes(layout) if old is not None else None
        return new is not None and new != old

    def unreadable(self) -> list[tuple[str, str]]:
        hidden = (
            (path, layout) for path, (layout, digest) in self._parts.items() if digest is None
        )
        return [(path, layout.opaque or "its memory cannot be read") for path, layout in hidden]

    def changes(self, items: list[Item], compared: Collection[str] = ()) -> list[tuple[str, str]]:
        """The path of each part that differs now, and how. The bytes at the paths that are
        `compared` already are not read again."""
        now = {}
        for item in items:
            is_read = item.path in compared and not self.is_sampled(item.path)
            content = self._parts[item.path][1] if is_read else self._content_of(item)
            now[item.path] = item.layout, content
        found = []
        for path in {**self._parts, **now}:
            if path not in now or path not in self._parts:
                found.append((path, "was added" if path in now else "was removed"))
                continue
            (old, old_digest), (new, new_digest) = self._parts[path], now[path]
            if (old.shape, old.dtype) != (new.shape, new.dtype):
                found.append(
                    (path, f"went from {old.dtype} {old.shape} to {new.dtype} {new.shape}")
                )
            elif old_digest != new_digest and not _was_out_of_reach(new, old_digest, new_digest):
                found.append((path, "has other values"))
            elif old.requires_grad != new.requires_grad:
                found.append((path, f"has requires_grad={new.requires_grad} now"))
        return found
