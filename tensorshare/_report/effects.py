"""From the calls that an audit has looked at, in any number of processes, to its table.

Whether a function has an effect always or only sometimes is known only once all its calls are in.
So each process reports them under `audited`, and `conclude` turns that into `effects`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._model import conditions
from .._model.conditions import Condition, Given
from .._model.effects import BY_NAME, EffectKind
from .model import AuditedCall, AuditedFunction, EffectRow, Report

if TYPE_CHECKING:
    from .._trace.effects import Case, Effect

MAX_CALLS = 200  # distinct ones of a function; any that has a new effect is kept besides
MAX_VALUES = 3  # that a sentence lists
_KINDS = list(EffectKind)
_OUTPUT = "out"


def seen(case: Case, effects: Iterable[Effect], spared: Iterable[tuple[str, str]]) -> AuditedCall:
    return AuditedCall(
        given=case.given,
        permit=case.permit,
        effects=sorted(map(list, {(str(e.kind), e.subject, e.part, e.holder) for e in effects})),
        spared=sorted([str(kind), subject] for kind, subject in spared),
    )


class Calls:
    """The distinct calls of one function."""

    def __init__(self) -> None:
        self._calls: dict[str, AuditedCall] = {}
        self._effects: set[tuple[str, ...]] = set()

    def add(self, call: AuditedCall) -> bool:
        """True if it is the first of its kind."""
        key = repr(call)
        effects = {(*effect, call["permit"]) for effect in call["effects"]}
        if key in self._calls or (len(self._calls) >= MAX_CALLS and effects <= self._effects):
            return False
        self._calls[key] = call
        self._effects |= effects
        return True

    def listed(self) -> list[AuditedCall]:
        return list(self._calls.values())


def joined(one: AuditedFunction, other: AuditedFunction) -> AuditedFunction:
    calls = Calls()
    for call in (*one["calls"], *other["calls"]):
        calls.add(call)
    both = one | other if other["has_run"] else other | one
    return {**both, "public": one["public"] or other["public"], "calls": calls.listed()}


def rows_of(function: AuditedFunction) -> list[EffectRow]:
    having: defaultdict[tuple[str, str], list[AuditedCall]] = defaultdict(list)
    for call in function["calls"]:
        for kind, subject in dict.fromkeys((effect[0], effect[1]) for effect in call["effects"]):
            having[kind, subject].append(call)
    return [_row(function, kind, subject, calls) for (kind, subject), calls in having.items()]


def _row(
    function: AuditedFunction, kind: str, subject: str, having: list[AuditedCall]
) -> EffectRow:
    own = [effect for call in having for effect in call["effects"] if effect[:2] == [kind, subject]]
    row = EffectRow(
        file=function["file"],
        function=function["function"],
        effect=kind,
        subject=subject,
        public=function["public"],
    )
    if "line" in function:
        row["line"] = function["line"]
    if any(part for _, _, part, _ in own):
        row["parts"] = sorted({part for _, _, part, _ in own})
    if kind == EffectKind.KEEPS:
        row["holders"] = sorted({holder for _, _, _, holder in own})
    question = [kind, "" if kind == EffectKind.RETURNS_STATE else subject]
    sparing = [call for call in function["calls"] if question in call["spared"]]
    unpermitted = [call for call in having if not call["permit"] or kind == EffectKind.CUTS]
    declared = BY_NAME if subject == _OUTPUT else function["declared"].get(kind)
    if not unpermitted:
        row["option"] = min(call["permit"] for call in having)
    elif declared:
        row["declared"] = declared
    if unpermitted and sparing:
        _say_when(row, [call["given"] for call in unpermitted], [call["given"] for call in sparing])
    return row


def _say_when(row: EffectRow, having: list[Given], sparing: list[Given]) -> None:
    """Some calls are known only by their effect, and nothing can tell those from others."""
    subject = row["subject"]
    found = conditions.exceptions(having, sparing, subject) if all(having) else []
    if not found:
        row["when"] = "in some calls"
        return
    row["unless"] = found
    if len(found) > 1:
        row["when"] = "except when " + ", or ".join(_clause(one, subject) for one in found)
        return
    argument, trait = found[0]["argument"], found[0]["trait"]
    values = sorted({conditions.value_of(given, argument, trait) for given in having})
    always = _clause(Condition(argument=argument, trait=trait, values=values), subject)
    row["when"] = f"when {always}, and not when {_clause(found[0], argument)}"


def _clause(condition: Condition, it: str) -> str:
    name, values = condition["argument"], condition["values"]
    more = [f"{len(values) - MAX_VALUES} more"] if len(values) > MAX_VALUES else []
    return f"{'it' if name == it else f'`{name}`'} is {' or '.join([*values[:MAX_VALUES], *more])}"


def widened(one: EffectRow, other: EffectRow) -> EffectRow:
    """Of two finished audits, whose calls are gone. Conditions that differ cannot be joined."""
    both = one.copy()
    if "parts" in one or "parts" in other:
        both["parts"] = sorted({*one.get("parts", [""]), *other.get("parts", [""])})
    if "option" not in other:
        both.pop("option", None)
    if one.get("when") != other.get("when"):
        both["when"] = "in some calls"
        both.pop("unless", None)
    return both


def key_of(row: EffectRow) -> tuple[str, str, int, str]:
    return row["file"], row["function"], _KINDS.index(EffectKind(row["effect"])), row["subject"]


def declaration(row: EffectRow) -> str:
    return f"`{row['option']}`" if "option" in row else row.get("declared", "")


def is_leading(row: EffectRow) -> bool:
    return row["public"] and "when" in row and not declaration(row)


def likeliest_first(rows: Iterable[EffectRow]) -> list[EffectRow]:
    """An array that is itself the argument comes before one that lies in some object."""

    def rank(row: EffectRow) -> tuple[object, ...]:
        is_meant = bool(declaration(row))
        kind = _KINDS.index(EffectKind(row["effect"]))
        is_inside = "" not in row.get("parts", [""])
        return not is_leading(row), not row["public"], is_meant, kind, is_inside, key_of(row)

    return sorted(rows, key=rank)


def sentence(row: EffectRow) -> str:
    """As "changes `x` when it is float64, and not when it is a list"."""
    parts = row.get("parts", [""])
    is_whole = "" in parts or len(parts) > MAX_VALUES
    names = [row["subject"]] if is_whole else [row["subject"] + part for part in parts]
    subject = ", ".join(f"`{name}`" for name in names)
    holders = ", ".join(f"`{holder}`" for holder in row.get("holders", ())[:MAX_VALUES])
    said = {
        EffectKind.CHANGES: f"changes {subject}",
        EffectKind.RETURNS_ALIAS: f"returns memory of {subject}",
        EffectKind.KEEPS: f"keeps {subject} in {holders}",
        EffectKind.RETURNS_STATE: f"returns its own {subject}",
        EffectKind.CUTS: f"cuts the gradient of {subject}",
    }
    return f"{said[EffectKind(row['effect'])]} {row.get('when', '')}".rstrip()


def conclude(report: Report) -> None:
    """Make it an audit's report, which has no table of conversions and no hints."""
    functions = report.pop("audited", [])
    report["effects"] = sorted((row for one in functions for row in rows_of(one)), key=key_of)
    not_run: dict[str, list[str]] = {}
    for function in sorted(functions, key=lambda one: (one["file"], one["function"])):
        if function["public"]:
            names = not_run.setdefault(function["file"], [])
            names += [] if function["has_run"] else [function["function"]]
    report["not_run"] = not_run
    report.setdefault("divergences", {})
    report["conversions"] = []
    report["findings"] = [one for one in report["findings"] if one["severity"] != "hint"]
    for key in ("mutations", "allocations", "maps_left_out", "parameters", "training"):
        report.pop(key, None)  # type: ignore[misc]


def steady(report: Report) -> Report:
    """For a saved audit: without what moves with the lines, or with the order of the tests."""
    saved = report.copy()
    saved["effects"] = [row.copy() for row in report["effects"]]
    for row in saved["effects"]:
        row.pop("line", None)
    saved["findings"] = [
        {**one, "tests": sorted(one["tests"])} if "tests" in one else one
        for one in report["findings"]
    ]
    if "tests" in saved:
        saved["tests"] = sorted(saved["tests"])
    saved["notices"] = sorted(report.get("notices", ()))
    return saved
