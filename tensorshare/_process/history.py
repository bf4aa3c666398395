"""What was run, on which versions, and how it ended."""

from __future__ import annotations

import linecache
import os
import shlex
import signal
import sys
import traceback
from collections.abc import Iterable
from types import FrameType, ModuleType
from typing import NamedTuple

from .._capture import IS_NATIVE
from .._model.faults import OWN_FOLDER
from .._model.version import VERSION
from .._report.model import Ending, Location, Report, packages_to_include
from .session import Session

_LIBRARIES = ("torch", "numpy", "pandas", "pyarrow", "PIL", "jax", "tensorflow")


def versions() -> dict[str, str]:
    core = "compiled" if IS_NATIVE else "not compiled"
    found = {"tensorshare": f"{VERSION} ({core})", "Python": sys.version.split()[0]}
    for name in _LIBRARIES:
        module = sys.modules.get(name)
        version = vars(module).get("__version__") if isinstance(module, ModuleType) else None
        if isinstance(version, str):
            found[name] = str(version)
    return found


def describe(report: Report, command: str) -> None:
    """`command` has no arguments in it, since those are often secrets."""
    report["command"] = command
    report["versions"] = report.get("versions", {}) | versions()


class Invocation(NamedTuple):
    """How the program was started. Its arguments are the user's to put back."""

    start: list[str]
    has_arguments: bool
    include: tuple[str, ...]

    def line(self, command: str, packages: Iterable[str] = ()) -> str:
        included = [word for one in (*self.include, *packages) for word in ("--include", one)]
        words = ["tensorshare", command, *included, *self.start]
        return shlex.join(words) + " ARGUMENTS" * self.has_arguments


def suggest_commands(report: Report, invocation: Invocation) -> None:
    report["retry"] = invocation.line("whatif")
    if packages := packages_to_include(report):
        report["look_inside"] = invocation.line("explain", packages)


def _location(session: Session, filename: str, line: int, role: str) -> Location:
    unit = session.units.get(filename)
    lines = unit.source.lines if unit else linecache.getlines(filename)
    label = unit.source.label if unit else session.scope.label(filename)
    return {
        "file": label,
        "line": line,
        "role": role,
        "code": "".join(lines[line - 1 : line]).strip(),
    }


def _innermost(session: Session, frames: list[tuple[FrameType, int]], role: str) -> Location | None:
    """Of user code, if any is among these frames, which come outermost first."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames if line]
    places = [place for place in places if not place[0].startswith(OWN_FOLDER)]
    places = [place for place in places if place[0] in session.units] or places
    return _location(session, *places[-1], role) if places else None


def by_exception(session: Session, error: BaseException, status: int) -> Ending:
    ending: Ending = {"exit_code": status, "exception": type(error).__name__}
    if isinstance(error, KeyboardInterrupt):
        ending |= {"exit_code": 128 + signal.SIGINT, "signal": "SIGINT"}
    place = _innermost(session, list(traceback.walk_tb(error.__traceback__)), "raised")
    if isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
        place = _location(session, error.filename, error.lineno or 1, "raised")
    if place is not None:
        ending["location"] = place
    return ending


def by_signal(session: Session, number: int) -> Ending:
    ending: Ending = {"exit_code": 128 + number, "signal": signal.Signals(number).name}
    frames = list(traceback.walk_stack(sys._getframe()))[::-1]
    place = _innermost(session, frames, "stopped")
    if place is not None:
        ending["location"] = place
    return ending


def unseen_script(session: Session) -> str | None:
    """A debugger or profiler compiles its script by itself, and then makes it the program."""
    main = sys.modules.get("__main__")
    for name in (*sys.argv[:1], getattr(main, "__file__", None)):
        if isinstance(name, str) and name.endswith(".py") and os.path.isfile(name):
            observed = {os.path.realpath(filename) for filename in session.units}
            if session.scope.covers(name) and os.path.realpath(name) not in observed:
                return session.scope.label(name)
    return None
