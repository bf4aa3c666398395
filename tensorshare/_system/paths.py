"""File names. A report spells them with `/` on every system, so that a baseline travels."""

from __future__ import annotations

import os
import re
import sys

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_TEST = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)")


def portable(path: str) -> str:
    return path.replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    return os.path.normcase(path).startswith(os.path.normcase(os.path.join(folder, "")))


def relative(path: str, folder: str = os.curdir) -> str:
    """As it is, if it lies on another drive."""
    try:
        return portable(os.path.relpath(path, folder))
    except ValueError:
        return portable(path)


def installed_part(path: str) -> str | None:
    """The path of a package's file from the folder that it was installed into."""
    folder = _INSTALLED.match(portable(path))
    return None if folder is None else portable(path)[folder.end() :]


def is_trusted(status: os.stat_result) -> bool:
    """Whether this user or the administrator wrote a file. Windows guards the user's folders."""
    if sys.platform == "win32":
        return True
    return status.st_uid in (os.geteuid(), 0)


def packed_script(path: str) -> bytes | None:
    """The Python inside a console script such as `pytest.exe`, which ends in a zip archive."""
    if not path.lower().endswith(".exe"):
        return None
    import zipfile

    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        return archive.read("__main__.py") if "__main__.py" in archive.namelist() else None


def is_named_as_a_test(label: str) -> bool:
    """Of a file outside the project, only its own name counts."""
    file = label.rpartition("-packages/")[2]
    return _TEST.search(os.path.basename(file) if os.path.isabs(file) else file) is not None
