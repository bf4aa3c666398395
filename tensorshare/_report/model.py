"""Format 1 of the report. `report.schema.json` says the same to other tools."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NotRequired, TypedDict

from .._model.conditions import Condition

FORMAT = 1
NEW_EFFECT = "new-effect"
SEVERITIES = ("error", "warning", "hint")
# The first rule's finding stands for the second's, if that has its line in this role.
_OUTRANKED = {
    ("grad-cut", "never-updated"): "made",
    ("never-updated", "accidental-tie"): "shared",
    ("accidental-tie", "stale-snapshot"): "read",
}
MAX_INCLUDED = 6
COLLECTION = "(collection)"  # stands for a test's name while pytest imports the test files


class Caller(TypedDict):
    file: str
    line: int
    function: str


class Location(TypedDict):
    file: str
    line: int
    role: str
    column: NotRequired[int]
    end_line: NotRequired[int]
    end_column: NotRequired[int]
    code: NotRequired[str]
    statement: NotRequired[list[int]]  # its first and last line
    function: NotRequired[str]
    note: NotRequired[str]
    count: NotRequired[int]
    stack: NotRequired[list[Caller]]


class Edit(TypedDict):
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class Alternative(TypedDict):
    fix: str
    edits: list[Edit]


class Finding(TypedDict):
    rule: str
    severity: str
    message: str
    fix: str
    locations: list[Location]
    primary: NotRequired[int]  # index of the location that stands for the finding
    edits: NotRequired[list[Edit]]
    signs: NotRequired[list[str]]  # of harm
    doubts: NotRequired[list[str]]  # for a suspect: what kept it from being a finding
    weight: NotRequired[int]  # for a suspect: higher is likelier
    bytes: NotRequired[int]  # for a hint: what its lines copied
    proven: NotRequired[bool]  # the program passed with its edits
    gist: NotRequired[str]  # for a suspect: what its write did, in a few words
    matters: NotRequired[bool]  # its edits changed the program's results
    outcome: NotRequired[str]  # how they did, or why that is not known
    diff: NotRequired[str]  # of edits that matter
    alternatives: NotRequired[list[Alternative]]  # only on the way to `bisect`
    known: NotRequired[bool]  # it is in the baseline
    silenced_by: NotRequired[str]
    ranks: NotRequired[list[int]]
    tests: NotRequired[list[str]]


class Stalled(TypedDict):
    """Parameters that do not train, for one reason."""

    cause: str
    reason: str
    names: list[str]
    locations: list[Location]


class TrainingRow(TypedDict):
    name: str
    parameters: int
    gradients: list[str]  # one for each loss: used, leaked, reached or none
    moved: str  # yes, partly, no or unknown


class Training(TypedDict):
    """Which losses reach the modules of one optimizer."""

    optimizer: str
    steps: int
    locations: list[Location]
    losses: list[Location]
    modules: list[TrainingRow]


class Watched(TypedDict):
    file: str
    line: int
    locations: list[Location]
    note: NotRequired[str]


class Library(TypedDict):
    """A package that was not observed, and the first line that handed it arrays or models."""

    package: str
    file: str
    line: int
    changed: bool  # it changed some of them, and `line` is the first where it did
    models: bool


class Inside(TypedDict):
    """What the calls of one line copied or allocated within themselves, in one way."""

    file: str
    line: int
    expression: str
    bytes: int
    estimated: bool
    kind: str  # copied, or allocated where a copy cannot be told from a result
    what: str
    cause: NotRequired[str]
    fix: NotRequired[str]


class Ending(TypedDict):
    exit_code: int
    exception: NotRequired[str]  # its type; the message may hold data or secrets
    signal: NotRequired[str]
    location: NotRequired[Location]


class Baseline(TypedDict):
    known: int
    gone: int
    not_run: NotRequired[int]  # their tests did not run, or did not pass


class Excerpt(TypedDict):
    digest: str
    lines: dict[str, str]  # by their numbers


class Bisection(TypedDict):
    verdict: str
    runs: int
    ruled_out: list[str]  # changes with which, alone, the program still failed
    untried: int
    diff: str


class Trial(TypedDict):
    verdict: str
    runs: int


class AuditedCall(TypedDict):
    given: dict[str, list[str]]  # the traits of each argument
    permit: str
    effects: list[list[str]]  # each a kind, a subject, a part of that, and a holder
    spared: list[list[str]]  # each a kind and a subject


class AuditedFunction(TypedDict):
    file: str
    function: str
    line: NotRequired[int]
    public: bool
    has_run: bool
    declared: dict[str, str]
    calls: list[AuditedCall]


class EffectRow(TypedDict):
    file: str
    function: str
    effect: str
    subject: str
    public: bool
    line: NotRequired[int]  # which is not saved, so that a baseline stays as it is when lines move
    parts: NotRequired[list[str]]  # steps into the subject; an empty one is the subject itself
    holders: NotRequired[list[str]]
    option: NotRequired[str]  # it was set in every call that had the effect
    declared: NotRequired[str]
    when: NotRequired[str]  # only if some calls had no such effect
    unless: NotRequired[list[Condition]]  # only if these cover all of those calls


Statements = dict[str, dict[str, list[str]]]  # by file and function, each with its role


class Report(TypedDict):
    format: int
    conversions: list[dict[str, Any]]
    findings: list[Finding]
    internal_errors: list[str]
    suspects: NotRequired[list[Finding]]
    silenced: NotRequired[list[Finding]]
    parameters: NotRequired[list[Stalled]]
    training: NotRequired[list[Training]]
    watches: NotRequired[list[Watched]]
    ending: NotRequired[Ending]
    command: NotRequired[str]
    versions: NotRequired[dict[str, str]]
    baseline: NotRequired[Baseline]
    bisection: NotRequired[Bisection]
    trial: NotRequired[Trial]  # of `whatif`
    retry: NotRequired[str]  # the command that tries the suspects
    inside: NotRequired[list[Inside]]  # largest first
    libraries: NotRequired[list[Library]]
    look_inside: NotRequired[str]  # the command that observes those too
    audited: NotRequired[list[AuditedFunction]]  # only on the way to `effects`
    effects: NotRequired[list[EffectRow]]
    divergences: NotRequired[Statements]  # those that take part in one
    partial: NotRequired[bool]  # the audit gave some tests a lighter look
    code: NotRequired[dict[str, str]]  # of an audit: for each file, digests of the code that ran
    not_run: NotRequired[dict[str, list[str]]]  # public functions, by file
    mutations: NotRequired[list[dict[str, Any]]]
    allocations: NotRequired[list[dict[str, Any]]]
    notices: NotRequired[list[str]]
    maps_left_out: NotRequired[int]
    trained: NotRequired[dict[str, int]]  # only on the way to `bisect`: the most at once, by shape
    unfinished: NotRequired[bool]  # it was written before the run ended
    tests: NotRequired[list[str]]  # those that ran to their end
    files: NotRequired[dict[str, Excerpt]]
    sources: NotRequired[dict[str, str]]  # whole, in memory; JSON has `files` in their place
    directory: NotRequired[str]  # what `file` is relative to, seen from the project's root
    ranks: NotRequired[list[int]]


class RuleText(NamedTuple):
    summary: str
    description: str
    page: str


def is_absolute(file: str) -> bool:
    """On the system that the report came from, which need not be this one."""
    return file.startswith("/") or file[1:3] == ":/"


def empty() -> Report:
    return {"format": FORMAT, "conversions": [], "findings": [], "internal_errors": []}


def primary(finding: Finding) -> Location:
    return finding["locations"][finding.get("primary", 0)]


def finding_key(finding: Finding) -> object:
    place = primary(finding)
    return finding["rule"], place["file"], place["line"], place.get("column", 0)


def story_key(story: Finding) -> object:
    """A suspect that becomes a finding is news again."""
    return finding_key(story), "doubts" in story


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Gravest first, then costliest, and otherwise as they came."""
    return sorted(findings, key=lambda f: (SEVERITIES.index(f["severity"]), -f.get("bytes", 0)))


def one_for_each_bug(findings: list[Finding]) -> list[Finding]:
    """A divergence says least about a write that another rule has found at fault too."""

    def writes(finding: Finding) -> set[tuple[str, int]]:
        places = (
            p for p in finding["locations"] if p["role"] in ("written", "changed", "combined")
        )
        return {(place["file"], place["line"]) for place in places}

    specific = [one for one in findings if "signs" not in one and one["severity"] != "hint"]
    told = {place for one in specific if one["rule"] != NEW_EFFECT for place in writes(one)}
    findings = [one for one in findings if "signs" not in one or not writes(one) & told]
    return [one for one in findings if not any(_says_more(other, one) for other in findings)]


def _says_more(finding: Finding, other: Finding) -> bool:
    """Two rules can find one line at fault, each in its own way."""
    role = _OUTRANKED.get((finding["rule"], other["rule"]))
    if role is None or finding["severity"] == "hint":
        return False
    line = primary(finding)["file"], primary(finding)["line"], role
    return any((p["file"], p["line"], p["role"]) == line for p in other["locations"])


def likeliest_first(suspects: Iterable[Finding]) -> list[Finding]:
    return sorted(suspects, key=lambda suspect: -suspect.get("weight", 0))


def by_interest(libraries: Iterable[Library]) -> list[Library]:
    return sorted(libraries, key=lambda one: (not one["changed"], not one["models"]))


def packages_to_include(report: Report) -> list[str]:
    return [library["package"] for library in report.get("libraries", [])[:MAX_INCLUDED]]


def by_verdict(stories: Iterable[Finding]) -> list[Finding]:
    """Those that matter, then those that may, then those that do not."""
    return sorted(stories, key=lambda story: (True, None, False).index(story.get("matters")))


def new_findings(report: Report) -> list[Finding]:
    """Those that are not in the baseline."""
    return [finding for finding in report["findings"] if not finding.get("known")]


def failing(report: Report, fail_on: str | None) -> list[Finding]:
    wanted = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on else ()
    return [finding for finding in new_findings(report) if finding["severity"] in wanted]


def was_cut_short(report: Report) -> bool:
    """The program was killed, was stopped, or raised."""
    ending = report.get("ending", {})
    return report.get("unfinished", False) or "signal" in ending or "exception" in ending


def is_complete(report: Report) -> bool:
    """The run could have met every finding in its baseline."""
    if was_cut_short(report) or report.get("baseline", {}).get("not_run"):
        return False
    return "tests" in report or not report.get("ending", {}).get("exit_code")


def silence(report: Report, reason_for: Callable[[Finding], str]) -> None:
    """Set aside each finding for which there is a reason, and drop each such suspect."""
    judged = [(finding, reason_for(finding)) for finding in report["findings"]]
    report["findings"] = [finding for finding, reason in judged if not reason]
    silenced = report.setdefault("silenced", [])
    silenced += [{**finding, "silenced_by": reason} for finding, reason in judged if reason]
    report["suspects"] = [one for one in report.get("suspects", ()) if not reason_for(one)]


def mark_rank(report: Report, rank: int) -> None:
    report["ranks"] = [rank]
    for finding in report["findings"]:
        finding["ranks"] = [rank]


def places_in(report: Report) -> Iterator[Location]:
    """Every location of every story."""
    stories = (*report["findings"], *report.get("suspects", ()), *report.get("silenced", ()))
    for story in stories:
        yield from story["locations"]
    for group in report.get("parameters", ()):
        yield from group["locations"]
    for table in report.get("training", ()):
        yield from (*table["locations"], *table["losses"])
    for watch in report.get("watches", ()):
        yield from watch["locations"]
    if "ending" in report and "location" in report["ending"]:
        yield report["ending"]["location"]


def is_estimate(row: dict[str, Any]) -> bool:
    return bool(row["observed"] < row["count"] or row.get("estimated"))
