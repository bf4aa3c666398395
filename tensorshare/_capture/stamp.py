"""Ties the compiled core to the source that it was built from. `setup.py` runs this file too."""

from __future__ import annotations

import os
import zlib

COMPILED = ("records", "memory", "log", "following", "keeping", "arriving", "probe", "entering")
SOURCES = (*(f"{name}.py" for name in COMPILED), "peeking.h")


def stamp() -> int:
    checksum = 0
    for name in SOURCES:
        with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
            checksum = zlib.crc32(file.read(), checksum)
    return checksum
