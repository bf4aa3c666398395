"""`tensorshare fix`."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from .._report import files
from .._report.printable import printable
from .._report.wording import plural
from .._system.paths import relative
from .._system.streams import say
from . import options

if TYPE_CHECKING:
    from .._fixes.applying import Patch

Originals = dict[str, bytes]  # of each file that was changed, by its real path


def _say(text: str) -> None:
    say(printable(text), error=True)


def _carry_out(patch: Patch, project: str, originals: Originals | None) -> bool:
    """False if the file is refused. With no `originals` to add to, it only shows the change."""
    from .._fixes import applying, patching

    name = relative(patch.path)
    try:
        old, new = patch.contents(project, _say)
        if old == new:
            return True
        if originals is None:
            before, after = (content.decode(errors="surrogateescape") for content in (old, new))
            from_the_root = relative(patch.path, project)
            options.echo_diff(patching.diff(from_the_root, before, after), sys.stdout)
        elif not os.access(patch.path, os.W_OK):
            raise applying.Refusal("it is read-only")
        else:
            path = os.path.realpath(patch.path)
            originals.setdefault(path, old)
            files.replace(path, new)
            for finding in patch.findings:
                _say(f"fixed {applying.describe(finding)}")
    except (applying.Refusal, OSError) as refusal:
        _say(f"refused {name}: {refusal}")
        return False
    return not patch.has_skipped


def _apply(patches: list[Patch], project: str, originals: Originals | None) -> bool:
    done = [_carry_out(patch, project, originals) for patch in patches]
    return all(done)


def _apply_and_check(patches: list[Patch], project: str, command: str) -> bool:
    from .._fixes import checking

    before = checking.run(command)
    _say(f"before the fixes, the check {before}")
    originals: Originals = {}
    is_kept = False  # so that Ctrl-C leaves no fix that was not checked
    try:
        is_done = _apply(patches, project, originals)
        if not originals:
            return is_done
        after = checking.run(command)
        _say(f"after the fixes, the check {after}")
        for line in list(checking.changes(before, after)) or ["its output is the same"]:
            _say(line)
        is_kept = bool(before.status) or not after.status
        return is_done and not after.status
    finally:
        if originals and not is_kept:
            for path, content in originals.items():
                files.replace(path, content)
            _say(f"put {plural(len(originals), 'file')} back")


@click.command()
@click.option("--diff", is_flag=True, help="Print the changes, and write nothing.")
@click.option("--rule", "rules", metavar="RULE", multiple=True, help="Only this rule. Repeatable.")
@click.option("--unsafe", is_flag=True, help="Also make fixes that could change other behaviour.")
@click.option(
    "--check",
    metavar="COMMAND",
    help="Run this before and after, and put the files back if the fixes make it fail.",
)
@click.argument("reports", metavar="FILES...", nargs=-1, required=True)
def fix(
    reports: tuple[str, ...], diff: bool, rules: tuple[str, ...], unsafe: bool, check: str | None
) -> int:
    """Apply the fixes in saved JSON reports. It exits 1 if a file or a fix was refused."""
    from .._fixes import applying
    from .._process import settings
    from .._report.loading import load
    from .._rules.registry import RULES, rule_names

    with options.as_usage_errors():
        if diff and check is not None:
            raise ValueError("--diff changes no file, so --check has nothing to check")
        wanted = rule_names(rules) or RULES
        project = settings.load().project
        loaded = [load(file) for file in reports]
    found = [(r, finding) for r in loaded for finding in r["findings"] if finding["rule"] in wanted]
    fixable = [(report, finding) for report, finding in found if finding.get("edits")]
    chosen = [pair for pair in fixable if unsafe or applying.is_safe(pair[1])]
    patches = applying.plan(chosen, project)
    if check is not None and patches:
        is_done = _apply_and_check(patches, project, check)
    else:
        is_done = _apply(patches, project, None if diff else {})
    if len(chosen) < len(fixable):
        count = plural(len(fixable) - len(chosen), "finding")
        _say(f"left {count} whose fix could change other behaviour: see --unsafe --diff")
    if len(fixable) < len(found):
        _say(f"left {plural(len(found) - len(fixable), 'finding')} to be fixed by hand")
    if not found:
        _say("nothing to fix")
    return int(not is_done)
