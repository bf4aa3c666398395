"""What the decorator has learnt about one function, to print and to read from code."""

from __future__ import annotations

from types import CodeType
from typing import Any

from .._instrument.units import gates_of, nested_code
from .._model.definitions import is_hidden
from .._model.verdicts import SHARING, Gradient
from .._process.session import Session
from .._report import effects
from .._report.columns import wrapped
from .._report.model import AuditedFunction, EffectRow, Finding, Report, finding_key
from .._report.printable import printable
from .._system.streams import say
from .boundary import Crossing, Decorated, Outcome, WrappedCall

MAX_OUTCOMES = 64
MAX_TOLD = 8


class Explanation:
    """The `explanation` attribute of a decorated function. Holds no reference to any data."""

    def __init__(
        self,
        name: str,
        code: CodeType | None,
        session: Session,
        function: Decorated,
        *,
        quiet: bool,
        is_one_of_many: bool,
        exhaustive: bool,
        ignore: tuple[str, ...],
    ) -> None:
        self._name, self._session, self._has_body = name, session, code is not None
        self._quiet, self._ignore = quiet, ignore
        self._function = function
        self._is_one_of_many = is_one_of_many  # a method of a decorated class
        self._calls = effects.Calls()
        self._gates = {g for inner in (nested_code(code) if code else ()) for g in gates_of(inner)}
        self._lines = {(s.source.label, s.line) for gate in self._gates for s in gate.build()}
        for gate in self._gates:
            gate.always |= exhaustive
        self._outcomes: dict[Any, Outcome] = {}
        self._last = Outcome((), ())
        self._told: set[Any] = set()
        self._rows = 0
        self.calls = 0

    @property
    def boundary(self) -> tuple[Crossing, ...]:
        """Each argument against each returned value, in the latest call."""
        return self._last.crossings

    @property
    def mutated(self) -> tuple[str, ...]:
        """The arguments that the latest call changed."""
        return self._last.mutated

    @property
    def unknown(self) -> tuple[str, ...]:
        """The arguments that the latest call was not seen to change, and yet may have."""
        return self._last.unknown

    @property
    def outcomes(self) -> list[Outcome]:
        """Every distinct pair of `crossings` and `mutated` so far."""
        return list(self._outcomes.values())

    @property
    def effects(self) -> list[EffectRow]:
        """What its calls so far did to their callers' arrays, as an audit lists it."""
        definition = self._function.definition
        function = AuditedFunction(
            file=next((file for file, _ in self._lines), ""),
            function=definition.name,
            line=definition.line,
            public=not any(map(is_hidden, definition.name.split("."))),
            has_run=True,
            declared=definition.declared,
            calls=self._calls.listed(),
        )
        return sorted(effects.rows_of(function), key=effects.key_of)

    @property
    def conversions(self) -> list[dict[str, Any]]:
        return self._report(measure=False)["conversions"]

    @property
    def findings(self) -> list[Finding]:
        return self._own(self._session.findings(measure=True))

    def _own(self, findings: list[Finding]) -> list[Finding]:
        return [
            finding
            for finding in findings
            if finding["rule"] not in self._ignore
            if any((place["file"], place["line"]) in self._lines for place in finding["locations"])
        ]

    def _report(self, *, measure: bool) -> Report:
        whole = self._session.report(measure=measure)

        def inside(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
            return [row for row in rows if (row["file"], row["line"]) in self._lines]

        return {
            "format": whole["format"],
            "conversions": inside(whole["conversions"]),
            "mutations": inside(whole["mutations"]),
            "findings": self._own(whole["findings"]),
            "notices": [] if self._has_body else ["no source text, so only the boundary is shown"],
            "internal_errors": whole["internal_errors"],
        }

    def __repr__(self) -> str:
        from tabulate import tabulate

        from .._report import effects_text, text

        lines = [f"tensorshare: {self._name}, call {self.calls:,}", *self._consequences()]
        rows = [
            [*map(printable, (c.argument, c.result)), c.memory, c.gradient, c.comparison.reason]
            for c in self.boundary
        ]
        if rows:
            headers = ["argument", "returned", "memory", "gradient", "why"]
            lines.append(tabulate(rows, headers, "plain", maxcolwidths=[18, 18, None, None, 36]))
        unknown = f"unknown for {', '.join(self.unknown)}" if self.unknown else ""
        changed = "; ".join(filter(None, (", ".join(self.mutated), unknown)))
        lines.append(f"mutated: {printable(changed) or 'nothing'}")
        lines += [wrapped("so far it ", effects_text.told(row)) for row in self.effects]
        body = text.render(self._report(measure=False))
        body = body.replace("tensorshare: no findings", "tensorshare: nothing else to report")
        return "\n".join([*lines, "", body])

    def _consequences(self) -> list[str]:
        told = [
            f"The call changed the caller's `{name}`. That is a bug if it needs the old values."
            for name in self.mutated
        ]
        for crossing in self.boundary:
            # In a table of every argument against every result, most pairs are unrelated.
            is_related = crossing.memory in SHARING or crossing.gradient is Gradient.CUT
            if is_related or len(self.boundary) == 1:
                told.append(crossing.comparison._consequence(crossing.argument, crossing.result))
        if self.boundary and not told:
            told.append("Changing an argument will not change the result.")
        return [wrapped("", sentence) for sentence in told[:MAX_TOLD]]

    def _begin(self, arguments: dict[str, Any]) -> WrappedCall | None:
        self.calls += 1
        observer = self._session.observer
        with observer.paused():
            return self._session.guarded(WrappedCall, self._function, arguments, observer.capture)

    def _end(
        self, call: WrappedCall | None, result: Any, error: BaseException | None = None
    ) -> None:
        if error is not None:
            self._session.observer.crashed(error)
        with self._session.observer.paused():
            self._session.guarded(self._record, call, (result,) if error is None else ())

    def _record(self, call: WrappedCall | None, results: tuple[object, ...]) -> None:
        found: set[object] = set()
        if call is not None:
            self._last = call.outcome(results)
            audited = call.audited
            self._calls.add(effects.seen(audited.case, audited.effects, audited.spared))
            found.update(effect[:3] for effect in audited.effects)
        found.update(map(finding_key, self._own(self._session.findings(measure=False))))
        news = set(found)
        if len(self._outcomes) < MAX_OUTCOMES:
            self._outcomes.setdefault(self._last.key, self._last)
            news.add(self._last.key)
        rows = self._session.rows
        if len(rows) != self._rows:
            self._rows = len(rows)
            news |= {key for key, row in rows.items() if row.site.gate in self._gates}
        is_worth_telling = bool(found) or not self._is_one_of_many
        if not news <= self._told and is_worth_telling and not self._quiet:
            say(str(self), error=True)
        self._told |= news
