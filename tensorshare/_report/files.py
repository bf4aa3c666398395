"""Replaces a file's content whole, or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil


def draft_of(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".tensorshare-{os.urandom(6).hex()}.tmp")


def replace(path: str, content: bytes) -> None:
    """The file keeps its mode, its owner and its other names.

    A finished draft is renamed over it where that loses none of these. Otherwise the file itself
    is written, and the draft holds the old content until that has worked.
    """
    draft = draft_of(path)
    try:
        with open(draft, "xb") as file:
            file.write(content)
        if not os.path.exists(path) or _takes_the_place_of(draft, path):
            with contextlib.suppress(PermissionError):  # on Windows, if it is open elsewhere
                os.replace(draft, path)
                return
        shutil.copyfile(path, draft)
        try:
            _overwrite(path, content)
        except BaseException:
            with open(draft, "rb") as old:
                _overwrite(path, old.read())
            raise
    finally:
        if os.path.exists(draft):
            os.remove(draft)


def copy(path: str, to: str) -> None:
    """A process that is killed on the way leaves no half of a file under that name."""
    draft = draft_of(to)
    try:
        shutil.copy2(path, draft)
        os.replace(draft, to)
    finally:
        if os.path.exists(draft):
            os.remove(draft)


def _takes_the_place_of(draft: str, path: str) -> bool:
    old, new = os.stat(path), os.stat(draft)
    shutil.copystat(path, draft)  # with its access lists
    os.utime(draft)
    return old.st_nlink == 1 and (old.st_uid, old.st_gid) == (new.st_uid, new.st_gid)


def _overwrite(path: str, content: bytes) -> None:
    with open(path, "r+b") as file:
        file.write(content)
        file.truncate()
