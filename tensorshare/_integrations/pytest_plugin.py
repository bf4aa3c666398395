"""The options and marker of the pytest plugin. Without `--tensorshare`, nothing else is loaded."""

from __future__ import annotations

from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("tensorshare", "finding bugs of memory sharing").addoption
    add("--tensorshare", action="store_true", help="Observe the tests and the code under test.")
    add(
        "--tensorshare-fail-on",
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
    add("--tensorshare-output", metavar="FILE", help="Also write a .json, .html or .sarif report.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Early, so that what conftest.py imports is observed."""
    options: Any = early_config.known_args_namespace
    if options.tensorshare or options.tensorshare_fail_on or options.tensorshare_output:
        from .pytest_run import ObservedRun

        early_config.pluginmanager.register(ObservedRun(options), "tensorshare-run")


def pytest_configure(config: pytest.Config) -> None:
    about = "tensorshare_ignore(*rules): leave these tensorshare rules, or all, out for this test"
    config.addinivalue_line("markers", about)
