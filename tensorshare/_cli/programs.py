"""From what the user typed to the script that is meant."""

from __future__ import annotations

import os
import shutil

import click

from .._system.paths import packed_script


def find_script(name: str) -> str:
    """A file, or else a console script on PATH."""
    on_path = shutil.which(name) if os.sep not in name and not os.path.isfile(name) else None
    path = on_path or name
    if os.path.isdir(path):
        raise click.UsageError(f"{path} is a folder: give a script in it, or -m and a package")
    if not os.path.exists(path):
        raise click.UsageError(f"{path} does not exist")
    if not os.access(path, os.R_OK):
        raise click.UsageError(f"cannot read {path}: Permission denied")
    if on_path is not None and packed_script(on_path) is None:
        with open(on_path, "rb") as file:
            head = file.readline(512) + file.readline(512)  # a long path takes a second line
        if not head.startswith(b"#!") or b"python" not in head:
            raise click.UsageError(f"{on_path} is not a Python script: give a script, or -m")
    return path
