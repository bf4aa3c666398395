"""Replaces a file whole, or not at all."""

from __future__ import annotations

import os
import shutil


def draft_of(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".tensorshare-{os.urandom(6).hex()}.tmp")


def replace(path: str, content: bytes) -> None:
    """It keeps its mode."""
    draft = draft_of(path)
    try:
        with open(draft, "xb") as file:
            file.write(content)
        if os.path.exists(path):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.remove(draft)
