"""The standard streams, at the level of descriptors and encodings."""

from __future__ import annotations

import os
import sys

_ASIDE = 200  # well above the numbers that a program's first files get
_IN_ASCII = str.maketrans({"…": "~", "└": "\\", "µ": "u", "±": "+"})  # each as wide as before


def set_aside(descriptor: int) -> int:
    """A second descriptor for the same file, which children do not inherit. Raises OSError."""
    if sys.platform == "win32":
        return os.dup2(descriptor, _ASIDE + descriptor, inheritable=False)
    import fcntl

    return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _ASIDE)


def shows_colour(descriptor: int) -> bool:
    if not os.isatty(descriptor) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # Windows' older console prints the codes as they are.
    return sys.platform != "win32" or "WT_SESSION" in os.environ


def encodable(text: str, encoding: str | None) -> str:
    """For a stream that is not UTF-8, such as a pipe on Windows."""
    if encoding is None or encoding.lower().startswith("utf"):
        return text
    return text.translate(_IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str, *, error: bool = False) -> None:
    """As `print`, and no character can make it raise."""
    stream = sys.stderr if error else sys.stdout
    print(encodable(text, getattr(stream, "encoding", None)), file=stream, flush=True)
