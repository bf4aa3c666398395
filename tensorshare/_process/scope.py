"""Which files are user code, and what the report calls them."""

from __future__ import annotations

import os
import re
import time
from fnmatch import fnmatch

from .._model.faults import OWN_FOLDER
from .._system.paths import installed_part, is_named_as_a_test, is_within, portable, relative
from .settings import Settings, working_folder

_STANDARD = os.path.dirname(os.__file__)
# Files that libraries write into a temporary folder and then import.
_GENERATED = re.compile(r"/(__autograph_generated_|_remote_module_|torchinductor_)")


def _absolute(filename: str) -> str:
    if not os.path.isabs(filename):
        filename = os.path.join(working_folder() or os.sep, filename)
    return os.path.normpath(filename)


class Scope:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._began = time.time()
        self.unmatched = set(settings.include)

    def covers(self, filename: str) -> bool:
        native = _absolute(filename)
        path = portable(native)
        if is_within(native, OWN_FOLDER) or _GENERATED.search(path) or self._is_excluded(native):
            return False
        inner = path
        if installed := installed_part(native):
            inner = installed
        elif is_within(native, _STANDARD):
            inner = relative(native, _STANDARD)
        is_library = inner != path
        dotted = "." + inner.removesuffix(".py").replace("/", ".") + "."
        named = {
            package
            for package in self._settings.include
            if (dotted.startswith(f".{package}.") if is_library else f".{package}." in dotted)
        }
        self.unmatched -= named
        return bool(named) or not is_library

    def is_incidental(self, filename: str) -> bool:
        """A test, or a file outside the project that has been written since the run began."""
        if is_named_as_a_test(self.label(filename)):
            return True
        is_outside = not is_within(_absolute(filename), self._settings.project)
        return is_outside and self._began <= os.path.getmtime(filename) <= time.time()

    def _is_excluded(self, path: str) -> bool:
        globs = (portable(glob).removeprefix("./").rstrip("/") for glob in self._settings.exclude)
        forms = ("{}", "{}/*", "*/{}", "*/{}/*")
        inside = path.removeprefix(self._settings.project + os.sep)
        return any(
            fnmatch(path if os.path.isabs(glob) else inside, form.format(glob))
            for glob in globs
            for form in forms
        )

    def label(self, filename: str) -> str:
        path = _absolute(filename)
        if is_within(path, self._settings.project):
            return relative(path, self._settings.directory)
        return portable(path)
