"""The options and marker of the pytest plugin. Without `--tensorshare`, nothing else is loaded."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

import pytest

_PACKAGE = __name__.partition(".")[0]


class _OwnModules:
    """Finds the tool's modules before pytest does, which rewrites all of a plugin's package.

    That would be slow, and `pytest_assertion_pass` would hear of the tool's own assertions.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(f"{_PACKAGE}.") else None


def pytest_addoption(parser: pytest.Parser) -> None:
    sys.meta_path[:] = [_OwnModules, *(one for one in sys.meta_path if one is not _OwnModules)]
    add = parser.getgroup("tensorshare", "finding bugs of memory sharing").addoption
    add("--tensorshare", action="store_true", help="Observe the tests and the code under test.")
    add(
        "--tensorshare-fail-on",
        type=str.lower,
        choices=("error", "warning", "hint"),
        help="Fail a test that has a finding of this severity or a graver one.",
    )
    add(
        "--tensorshare-include",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="Observe this installed package too.",
    )
    add(
        "--tensorshare-audit",
        action="store_true",
        help="List what each function does to its callers' arrays; with a baseline, what is new.",
    )
    add("--tensorshare-exhaustive", action="store_true", help="Inspect every execution.")
    add(
        "--tensorshare-baseline",
        metavar="FILE",
        help="Findings in this saved report fail no test.",
    )
    add("--tensorshare-output", metavar="FILE", help="Also write a .json, .html or .sarif report.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Early, so that what conftest.py imports is observed."""
    options = early_config.known_args_namespace
    loaded = sys.modules.get(f"{_PACKAGE}._process.session")
    session = loaded.Session.current if loaded else None
    if session is not None and session.recorder is not None:
        from .pytest_results import TestResults

        early_config.pluginmanager.register(TestResults(session.recorder), "tensorshare-results")
    elif any(value for name, value in vars(options).items() if name.startswith("tensorshare")):
        from .pytest_run import ObservedRun

        early_config.pluginmanager.register(ObservedRun(options), "tensorshare-run")
    elif session is not None:
        from .pytest_rounds import Rounds

        early_config.pluginmanager.register(Rounds(session), "tensorshare-run")


def pytest_configure(config: pytest.Config) -> None:
    about = "tensorshare_ignore(*rules): leave these tensorshare rules, or all, out for this test"
    config.addinivalue_line("markers", about)
