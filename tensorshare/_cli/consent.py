"""Asks the person at the terminal about each fix that nothing has proved."""

from __future__ import annotations

import contextlib
import sys

import click

from .._fixes import applying, patching
from .._report import text
from .._report.model import Finding, Report
from .._system.paths import relative
from .._system.streams import say
from . import options

Reported = tuple[Report, Finding]
QUESTION = "This fix is not proven, and may change what you meant. Make it?"


def agreed_to(unproven: list[Reported], project: str) -> list[Reported]:
    """Several ranks or runs may have reported one fix, which is asked about once."""
    answers: dict[str, bool] = {}
    agreed = []
    for reported in unproven:
        patches = applying.plan([reported], project)
        key = repr([(patch.path, edits) for patch in patches for _, edits in patch.wanted])
        if key not in answers:
            answers[key] = _ask(reported[1], patches, project)
        if answers[key]:
            agreed.append(reported)
    return agreed


def _ask(finding: Finding, patches: list[applying.Patch], project: str) -> bool:
    say(f"\n{text.story(finding)}\n", error=True)
    for patch in patches:
        with contextlib.suppress(applying.Refusal):  # which is told if the answer is yes
            old, new = patch.contents(project, lambda _: None)
            diff = patching.diff_of_bytes(relative(patch.path, project), old, new)
            options.echo_diff(diff, sys.stderr)
    return click.confirm(QUESTION, default=False, err=True)
