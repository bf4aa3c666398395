"""`tensorshare fix`."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from .._report.printable import printable
from .._report.wording import plural
from . import options

if TYPE_CHECKING:
    from .._fixes.applying import Patch


def _say(text: str) -> None:
    click.echo(printable(text), err=True)


def _carry_out(patch: Patch, project: str, only_show: bool) -> bool:
    """False if the file is refused."""
    from .._fixes import applying, patching
    from .._report import files

    name = os.path.relpath(patch.path)
    try:
        old, new = patch.contents(project)
        if old == new:
            _say(f"{name} has its fixes already")
        elif only_show:
            texts = (content.decode(errors="surrogateescape") for content in (old, new))
            options.echo_diff(patching.diff(name, *texts), sys.stdout)
        elif not os.access(patch.path, os.W_OK):
            raise applying.Refusal("it is read-only")
        else:
            files.replace(os.path.realpath(patch.path), new)
            for finding in patch.findings:
                _say(f"fixed {applying.describe(finding)}")
    except (applying.Refusal, OSError) as refusal:
        _say(f"refused {name}: {refusal}")
        return False
    return True


@click.command()
@click.option("--diff", is_flag=True, help="Print the changes, and write nothing.")
@click.option("--rule", "rules", metavar="RULE", multiple=True, help="Only this rule. Repeatable.")
@click.option("--unsafe", is_flag=True, help="Also make fixes that could change other behaviour.")
@click.argument("files", nargs=-1, required=True)
def fix(files: tuple[str, ...], diff: bool, rules: tuple[str, ...], unsafe: bool) -> int:
    """Apply the fixes in saved JSON reports. It exits 1 if a file or a fix was refused."""
    from .._fixes import applying
    from .._process import settings
    from .._report.loading import load
    from .._rules.registry import RULES, rule_names

    with options.as_usage_errors():
        wanted = rule_names(rules) or RULES
        project = settings.load().project
        reports = [load(file) for file in files]
    found = [
        (r, finding) for r in reports for finding in r["findings"] if finding["rule"] in wanted
    ]
    fixable = [(report, finding) for report, finding in found if finding.get("edits")]
    chosen = [pair for pair in fixable if unsafe or applying.is_safe(pair[1])]
    patches, skipped = applying.plan(chosen, project)
    done = [_carry_out(patch, project, diff) for patch in patches]
    for finding, reason in skipped:
        _say(f"skipped {applying.describe(finding)}: {reason}")
    if len(chosen) < len(fixable):
        count = plural(len(fixable) - len(chosen), "finding")
        _say(f"left {count} whose fix could change other behaviour: see --unsafe --diff")
    if len(fixable) < len(found):
        _say(f"left {plural(len(found) - len(fixable), 'finding')} to be fixed by hand")
    if not found:
        _say("nothing to fix")
    return int(bool(skipped) or not all(done))
