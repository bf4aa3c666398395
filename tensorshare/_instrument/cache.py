"""Rewritten code on disk, in the user's cache folder.

An entry's name is a digest of everything that went into it, so it cannot be stale, and a copy of a
tree finds the entries of the original. Entries appear by renaming and carry a checksum, so
processes need no lock. Whatever goes wrong here only costs the time to rewrite again.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import marshal
import os
import sys
import zlib
from importlib.util import MAGIC_NUMBER
from typing import Any

from platformdirs import user_cache_dir

from .._model.faults import reraise_if_programs, suppressed
from .._system.paths import is_trusted

# Entries lie in 256 folders, by their first byte. Bounding each keeps clearing up cheap.
MAX_FOLDER_BYTES = 1 << 20
_OF_THE_MODEL = ("source", "definitions", "effects")  # the files there that shape what is stored


def _home() -> str:
    home = os.environ.get("TENSORSHARE_CACHE_DIR") or user_cache_dir("tensorshare", False)
    with suppressed(OSError):  # the working folder has been deleted
        home = os.path.abspath(home)
    return home


HOME = _home()


@functools.cache
def _rewriter_version() -> bytes:
    here = os.path.dirname(__file__)
    names = sorted(name for name in os.listdir(here) if name.endswith(".py"))
    digest = hashlib.sha256(MAGIC_NUMBER + f"{sys.version} {sys.flags.optimize}".encode())
    names += [os.path.join(os.pardir, "_model", f"{name}.py") for name in _OF_THE_MODEL]
    for name in names:
        with open(os.path.join(here, name), "rb") as file:
            digest.update(file.read())
    return digest.digest()


def key_of(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join([_rewriter_version(), *parts])).hexdigest()[:40]


def _path(key: str) -> str:
    return os.path.join(HOME, key[:2], key[2:])


def read(key: str) -> Any:
    """None for a miss."""
    try:
        with open(_path(key), "rb", buffering=0) as file:
            if not is_trusted(os.fstat(file.fileno())):
                return None  # it is code, and somebody else wrote it
            stored_key, entry = marshal.loads(zlib.decompress(file.read()))
    except (OSError, zlib.error, EOFError, ValueError, TypeError) as error:
        reraise_if_programs(error)
        return None
    return entry if stored_key == key else None


def write(key: str, entry: object) -> None:
    path = _path(key)
    draft = f"{path}.{os.urandom(6).hex()}"
    try:
        content = zlib.compress(marshal.dumps((key, entry)), 1)  # type: ignore[arg-type]
        if len(content) > MAX_FOLDER_BYTES:
            return
        os.makedirs(HOME, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        _make_room(os.path.dirname(path), len(content))
        with open(draft, "xb") as file:
            file.write(content)
        os.replace(draft, path)
    except (OSError, ValueError) as error:
        with suppressed(OSError):
            os.remove(draft)
        reraise_if_programs(error)


def _make_room(folder: str, needed: int) -> None:
    """The oldest entries go first."""
    files = []
    with os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):  # another process was here first
                status = entry.stat()
                files.append((max(status.st_atime, status.st_mtime), status.st_size, entry.path))
    total = needed + sum(size for _, size, _ in files)
    for _, size, path in sorted(files):
        if total <= MAX_FOLDER_BYTES:
            break
        total -= size
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
