"""Runs the user's own command before and after a fix, for `fix --check`."""

from __future__ import annotations

import difflib
import subprocess
from collections.abc import Iterator
from typing import NamedTuple


class Check(NamedTuple):
    status: int
    output: str

    def __str__(self) -> str:
        return f"fails (exit status {self.status})" if self.status else "passes"


def run(command: str) -> Check:
    done = subprocess.run(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    return Check(done.returncode, done.stdout)


def changes(before: Check, after: Check) -> Iterator[str]:
    old, new = before.output.splitlines(), after.output.splitlines()
    return difflib.unified_diff(old, new, "output before", "output after", n=1, lineterm="")
