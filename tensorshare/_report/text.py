"""The report for a terminal: findings, then the rows that someone could act on, then a summary."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from . import effects_text, inside_text, table, wording
from .columns import WIDTH, elided, short_place, wrapped
from .model import (
    NEW_EFFECT,
    Bisection,
    Finding,
    Location,
    Report,
    Stalled,
    Training,
    Watched,
    by_verdict,
    is_estimate,
    new_findings,
    primary,
)
from .printable import printable, printable_line
from .table import NOTABLE_BYTES, Row

COSTLIEST, MAX_NAMES, MAX_LEADING = 5, 12, 3
_COLOURS = {"error": "1;31", "warning": "1;33", "hint": "1;36"}


def _step(place: Location, width: int) -> Iterator[str]:
    lead = f"  {elided(place['role'], 9):<9} "
    code = elided(place.get("code", ""), 3 * WIDTH)
    yield wrapped(lead, f"{short_place(place, 60):<{width}}  {code}", len(lead) + 4)
    if place.get("count", 1) > 1:
        yield wrapped(" " * len(lead), f"{place['count']:,} times")
    if "note" in place:
        yield wrapped(" " * len(lead), place["note"])
    for caller in place.get("stack", ()):
        yield wrapped(
            " " * len(lead), f"called from {short_place(caller, 60)} in {caller['function']}"
        )


def steps(places: list[Location]) -> list[str]:
    width = max((len(short_place(place, 60)) for place in places), default=0)
    return [line for place in places for line in _step(place, width)]


def story(finding: Finding, *, colour: bool = False) -> str:
    label = printable(wording.label(finding))
    headline = wrapped(f"{label}: ", finding["message"], 4)
    if colour:
        headline = f"\x1b[{_COLOURS[finding['severity']]}m{label}\x1b[0m{headline[len(label) :]}"
    needs = [("needs", line) for line in wording.imports(finding)]
    ends = [*wording.remarks(finding), ("fix", finding["fix"]), *needs]
    last = (wrapped(f"  {role:<9} ", text) for role, text in ends)
    return "\n".join([headline, *steps(finding["locations"]), *last])


def stalled(group: Stalled, *, every_name: bool = False) -> str:
    names = group["names"]
    listed = ", ".join(names if every_name else names[:MAX_NAMES])
    if not every_name and len(names) > MAX_NAMES:
        listed += f" and {len(names) - MAX_NAMES:,} more, which --all lists"
    headline = wrapped("", wording.stalled(group), 4)
    return "\n".join([headline, wrapped(f"  {'names':<9} ", listed), *steps(group["locations"])])


def training(table: Training) -> str:
    """A column for each line that calls backward."""
    from tabulate import tabulate

    header = ["module", *(short_place(loss, 24) for loss in table["losses"]), "moved"]
    rows = [
        [
            elided(row["name"], 40),
            *(wording.FATES.get(one, one) for one in row["gradients"]),
            row["moved"],
        ]
        for row in table["modules"]
    ]
    cells = [list(map(printable, row)) for row in (header, *rows)]
    lines = tabulate(cells, tablefmt="plain", disable_numparse=True).split("\n")
    grid = [f"  {line}" for line in lines]
    places = steps([*table["locations"], *table["losses"]])
    return "\n".join([wrapped("", wording.training(table), 4), *places, *grid])


def _bisection(search: Bisection) -> str:
    if search["diff"]:
        return _diff(search["diff"])
    return _listing("ruled out, each by itself", (("-", change) for change in search["ruled_out"]))


def _watch(watch: Watched) -> str:
    note = [wrapped("  ", watch["note"])] if "note" in watch else []
    return "\n".join([f"watch {short_place(watch, 60)}", *steps(watch["locations"]), *note])


def _listing(title: str, lines: Iterable[tuple[str, str]]) -> str:
    listed = [wrapped(f"  {lead}  ", text) for lead, text in lines]
    return "\n".join([title, *listed]) if listed else ""


def _costliest(rows: list[Row]) -> str:
    large = [row for row in rows if row["bytes_copied"] >= NOTABLE_BYTES]
    large.sort(key=lambda row: -row["bytes_copied"])
    lines = (
        (f"{wording.copied(row):>9}  {short_place(row)}", elided(row["expression"], 52))
        for row in large[:COSTLIEST]
    )
    return _listing("costliest copies", lines)


def _mutations(rows: list[Row]) -> str:
    def told(row: Row) -> tuple[str, str]:
        often = f" ({wording.times(row)} times)" if row["count"] > 1 else ""
        return short_place(
            row
        ), f"{elided(row['expression'], 120)} changed `{row['argument']}`{often}"

    return _listing("library calls that changed an argument", map(told, rows))


def _libraries(report: Report) -> str:
    """The command is never wrapped, so that it can be pasted."""
    if not report.get("libraries"):
        return ""
    lines = [wrapped("", wording.libraries(report), 4)]
    if "look_inside" in report:
        lines.append(f"  to look inside: {printable(report['look_inside'])}")
    return "\n".join(lines)


def leading_suspects(report: Report, listing: str = "--suspects") -> str:
    """`listing` is what would tell all their stories."""
    suspects = report.get("suspects", [])
    if not suspects:
        return ""
    lines = [wording.gist(one, report.get("command", "")) for one in suspects[:MAX_LEADING]]
    if len(suspects) > MAX_LEADING:
        lines.append(f"and {len(suspects) - MAX_LEADING:,} more, which {listing} lists")
    title = f"{'suspects' if suspects[1:] else 'suspect'} (this may be meant)"
    return "\n".join([title, *(wrapped("  ", line, 4) for line in lines), *_retry(report)])


def _retry(report: Report) -> list[str]:
    """It is never wrapped, so that it can be pasted."""
    has_one = "retry" in report and report.get("suspects")
    return [f"  to see if that matters: {printable(report['retry'])}"] if has_one else []


def _diff(diff: str) -> str:
    return "".join(map(printable_line, diff.split("\n")[:-1])).removesuffix("\n")


def _tried(report: Report, colour: bool) -> Iterator[str]:
    """Each story that matters with its patch, and then a line for each of the others."""
    stories = by_verdict([*report["findings"], *report.get("suspects", ())])
    for one in stories:
        if one.get("matters"):
            yield wrapped("matters: ", one.get("outcome", ""), 4)
            yield story({**one, "outcome": ""}, colour=colour)
            yield _diff(one.get("diff", ""))
    command = report.get("command", "")
    for title, verdict in (("no verdict", None), ("no change in the results", False)):
        own = (one for one in stories if one.get("matters") is verdict)
        lines = (f"{wording.gist(one, command)}; {one.get('outcome', '')}" for one in own)
        yield _listing(title, (("-", line) for line in lines))
    if any(one.get("matters") for one in stories):
        yield "A patch that changes the results need not be right: the sharing may be meant."


def _stories(report: Report, colour: bool, every_row: bool, suspects: bool) -> Iterator[str]:
    told = [*report["findings"], *report.get("silenced", ())] if every_row else new_findings(report)
    told += report.get("suspects", []) if suspects else []
    for number, one in enumerate(told):
        yield story(_without_repeating(one, told[:number]), colour=colour)


def _without_repeating(finding: Finding, earlier: list[Finding]) -> Finding:
    """A new effect may be a finding of another rule too."""
    if finding["rule"] != NEW_EFFECT:
        return finding
    places = [place for one in earlier if one["rule"] != NEW_EFFECT for place in one["locations"]]
    if primary(finding) not in places:
        return finding
    left = [one for one in finding["locations"] if one not in places or one is primary(finding)]
    return {**finding, "locations": left}


def _left_out(report: Report, every_row: bool) -> Iterator[str]:
    hidden = len(report.get("silenced", ())) + len(report["findings"]) - len(new_findings(report))
    if hidden and not every_row:
        yield f"{wording.plural(hidden, 'finding')} silenced or in the baseline; --all lists them"


def _tables(report: Report, every_row: bool) -> tuple[list[str], list[str]]:
    """The sections, and the notes that go with them."""
    rows, mutations = report["conversions"], report.get("mutations", [])
    notes = []
    if not every_row:
        total = len(rows) + len(mutations)
        mutations = mutations[:MAX_LEADING]
        rows = table.fold(rows, report["findings"], table.MAX_ROWS - len(mutations))
        if rest := total - len(rows) - len(mutations):
            notes.append(f"{wording.plural(rest, 'row')} left out; --all shows every row")
    is_sampled = any(row["estimated"] for row in report.get("inside", ()))
    if is_sampled or any(map(is_estimate, (*rows, *mutations))):
        notes.append("~ marks an estimate from a sample; --exhaustive inspects every execution")
    if any(row.get("device_dependent") for row in rows):
        notes.append(table.DEVICE_NOTE)
    groups = [stalled(group, every_name=every_row) for group in report.get("parameters", ())]
    if every_row and report.get("training"):
        groups += map(training, report["training"])
        notes.append(wording.FATES_NOTE)
    listed = table.render(rows) if rows else ""
    costliest = _costliest(rows) if len(rows) > table.MAX_ROWS else ""
    inside = inside_text.section(report, every_row)
    return [*groups, _mutations(mutations), inside, costliest, listed, _libraries(report)], notes


def render(
    report: Report,
    *,
    colour: bool = False,
    every_row: bool = False,
    suspects: bool = False,
    quiet: bool = False,
) -> str:
    if "trial" in report:
        sections = list(_tried(report, colour))
    else:
        sections = list(_stories(report, colour, every_row, suspects))
        if not quiet:
            sections += _retry(report) if suspects else [leading_suspects(report)]
    sections += map(_watch, report.get("watches", ()))
    sections += [_bisection(report["bisection"])] if "bisection" in report else []
    notices = report.get("notices", [])
    summary = wording.summary(report)
    last = []
    if quiet:
        summary += f"; {wording.plural(len(notices), 'note')} left out" if notices else ""
    else:
        tables, notes = _tables(report, every_row)
        sections += [*effects_text.sections(report, every_row), *tables]
        notes = [*notices, *_left_out(report, every_row), *notes]
        last += [wrapped("note: ", note) for note in notes]
        last += [wrapped("internal error: ", error) for error in report["internal_errors"]]
        last += [wrapped("run: ", wording.run(report))] if wording.run(report) else []
    sections.append("\n".join([*last, wrapped("tensorshare: ", summary)]))
    return "\n\n".join(filter(None, sections)) + "\n"
