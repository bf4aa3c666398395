"""Writes to the standard error that the process began with, whatever has become of it since."""

from __future__ import annotations

import os
import sys

from .._model.faults import suppressed
from .._system import streams
from .._system.processes import after_fork

_Identity = tuple[int, int]


def _identity(descriptor: int) -> _Identity | None:
    try:
        status = os.fstat(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Terminal:
    def __init__(self, descriptor: int = 2) -> None:
        stream = sys.__stderr__ if descriptor == 2 else sys.__stdout__
        # Python leaves the stream None if the descriptor was closed. Any file may have it by now.
        self._descriptors = [] if stream is None else [descriptor]
        self._encoding = getattr(stream, "encoding", "utf-8")
        self._identity: _Identity | None = None

    def hold(self) -> None:
        """Keep to the file that is behind the descriptor now."""
        for descriptor in self._descriptors[:1]:
            self._identity = _identity(descriptor)
            with suppressed(OSError):
                self._descriptors.insert(0, streams.set_aside(descriptor))
                after_fork(self._let_go)

    def _let_go(self) -> None:
        """A daemon closes its stderr so that its reader sees the end."""
        if len(self._descriptors) > 1 and _identity(self._descriptors[0]) == self._identity:
            os.close(self._descriptors.pop(0))

    def _descriptor(self) -> int | None:
        same = (d for d in self._descriptors if self._identity in (None, _identity(d)))
        return next(same, None)

    @property
    def wants_colour(self) -> bool:
        descriptor = self._descriptor()
        return descriptor is not None and streams.shows_colour(descriptor)

    def write(self, text: str) -> str | None:
        """Why it failed, if it did."""
        for stream in (sys.stdout, sys.stderr):
            with suppressed(Exception):
                stream.flush()
        descriptor = self._descriptor()
        if descriptor is None:
            return "it is closed"
        try:
            with open(descriptor, "wb", closefd=False) as out:
                text = streams.encodable(text, self._encoding)
                out.write(text.encode(self._encoding, "backslashreplace"))
        except OSError as error:
            return error.strerror or str(error)
        return None


STDERR = Terminal(2)
STDOUT = Terminal(1)
