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
    from .._report.model import Finding, Report
    from .consent import Reported

Originals = dict[str, bytes]  # of each file that was changed, by its real path


def _say(text: str) -> None:
    say(printable(text), error=True)


def _is_on_a_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _to_fix(report: Report) -> list[Finding]:
    """A suspect counts once `whatif` has shown that it matters, though that is no proof."""
    return [*report["findings"], *(one for one in report.get("suspects", ()) if one.get("matters"))]


def _pending(
    reported: list[Reported], project: str, *, writes: bool
) -> tuple[list[Reported], bool]:
    """The fixes that are still to be made, and whether no file was refused.

    A fix that has a part in a refused file is left out whole, since half of it is no fix.
    """
    from .._fixes import applying

    refused: set[int] = set()
    to_make: set[int] = set()
    for patch in applying.plan(reported, project):
        findings = {id(finding) for finding, _ in patch.wanted}
        try:
            if patch.has_its_fixes(project):
                _say(f"{relative(patch.path)} has its fixes already")
            elif writes and not os.access(patch.path, os.W_OK):
                raise applying.Refusal("it is read-only")
            else:
                to_make |= findings
        except applying.Refusal as refusal:
            _say(f"refused {relative(patch.path)}: {refusal}")
            refused |= findings
    return [pair for pair in reported if id(pair[1]) in to_make - refused], not refused


def _carry_out(patch: Patch, project: str, originals: Originals | None) -> bool:
    """False if the file is refused. With no `originals` to add to, it only shows the change."""
    from .._fixes import applying, patching

    try:
        old, new = patch.contents(project, _say)
        if old == new:
            return not patch.has_skipped
        if originals is None:
            from_the_root = relative(patch.path, project)
            options.echo_diff(patching.diff_of_bytes(from_the_root, old, new), sys.stdout)
        else:
            path = os.path.realpath(patch.path)
            originals.setdefault(path, old)
            files.replace(path, new)
            for finding in patch.findings:
                _say(f"fixed {applying.describe(finding)}")
    except (applying.Refusal, OSError) as refusal:
        _say(f"refused {relative(patch.path)}: {refusal}")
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
@click.option("--unsafe", is_flag=True, help="Make unproven fixes too, without asking.")
@click.option(
    "--check",
    metavar="COMMAND",
    help="Run this before and after, and put the files back if the fixes make it fail.",
)
@click.argument("reports", metavar="FILES...", nargs=-1, required=True)
def fix(
    reports: tuple[str, ...], diff: bool, rules: tuple[str, ...], unsafe: bool, check: str | None
) -> int:
    """Apply the fixes that `bisect` proved, from saved JSON reports.

    On a terminal it shows each of the others, and asks. It exits 1 if a file or a fix was refused.
    """
    from .._fixes import applying
    from .._process import settings
    from .._report.loading import load
    from .._rules.registry import RULES, rule_names
    from . import consent

    with options.as_usage_errors():
        if diff and check is not None:
            raise ValueError("--diff changes no file, so --check has nothing to check")
        wanted = rule_names(rules) or RULES
        project = settings.load().project
        loaded = [load(file) for file in reports]
    found = [(r, finding) for r in loaded for finding in _to_fix(r) if finding["rule"] in wanted]
    fixable = [(report, finding) for report, finding in found if finding.get("edits")]
    asks = not unsafe and not diff and _is_on_a_terminal()
    offered = [pair for pair in fixable if unsafe or asks or pair[1].get("proven")]
    chosen, is_done = _pending(offered, project, writes=not diff)
    if asks:
        proven = [pair for pair in chosen if pair[1].get("proven")]
        unproven = [pair for pair in chosen if not pair[1].get("proven")]
        chosen = [*proven, *consent.agreed_to(unproven, project)]
    patches = applying.plan(chosen, project)
    if check is not None and patches:
        is_done &= _apply_and_check(patches, project, check)
    else:
        is_done &= _apply(patches, project, None if diff else {})
    if len(offered) < len(fixable):
        count = plural(len(fixable) - len(offered), "finding")
        _say(f"left {count} whose fix is not proven: --unsafe --diff shows it, --unsafe makes it")
    if len(fixable) < len(found):
        _say(f"left {plural(len(found) - len(fixable), 'finding')} to be fixed by hand")
    if not found:
        _say("nothing to fix")
    return int(not is_done)
