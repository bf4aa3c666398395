"""Saves all that the rules hear of a run, and plays it to them again with no program.

    python tests/traces.py PROGRAM > TRACE.json

A trace is a list of moments. Each has an event, the answers to what the rules asked about it, and
every record that is new or has changed since the moment before. Records are numbered, so two
references to one origin or allocation stay one. The last moment is the end of the run.
"""

import dataclasses
import enum
import functools
import importlib
import json
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from tensorshare._capture import Block, Call, Reference, Routine, Slot
from tensorshare._model.source import NO_LITERAL, Source
from tensorshare._report.model import in_order, one_for_each_bug
from tensorshare._rules import registry
from tensorshare._trace.events import Listener

HOOKS = [name for name, hook in vars(Listener).items() if callable(hook) and name != "wants"]
COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}
CONSTANTS = {"no literal": NO_LITERAL, "ellipsis": Ellipsis}


def _declared(cls, *others):
    source = getattr(importlib.import_module("tensorshare._capture.records"), cls.__name__)
    defaults = (name for name, value in vars(source).items() if value in (0, None))
    return sorted({*source.__annotations__, *defaults} - {"__doc__", *others})


# The fields of the capture's records that a rule may read, the same on both cores.
CAPTURED = {
    Reference: _declared(Reference, "sketch", "parts", "supersedes"),
    Call: _declared(Call, "pending"),
    Block: ["is_foreign"],
    Routine: ["gives", "gathers"],
    Slot: ["site", "kind", "callee", "writers", "idle_writers", "uses_writes"],
}


def name_of(cls):
    module = "_capture" if cls in CAPTURED else cls.__module__.removeprefix("tensorshare.")
    return f"{module}:{cls.__name__}"


def class_named(name):
    module, _, own = name.partition(":")
    if own == "Gate":
        return Statement
    return getattr(importlib.import_module(f"tensorshare.{module}"), own)


class Statement:
    """Of a gate, the rules see only the sites."""


def fields_of(record):
    if isinstance(record, Source):
        return {"filename": "", "content": record.text, "label": record.label, "is_main": True}
    if type(record).__name__ == "Gate":
        return {"sites": record.sites}
    if type(record) in CAPTURED:
        return {name: getattr(record, name) for name in CAPTURED[type(record)]}
    if dataclasses.is_dataclass(record):
        names = [field.name for field in dataclasses.fields(record)]
    else:
        names = getattr(record, "__slots__", None) or vars(record)
    return {name: getattr(record, name) for name in names if name != "_notes"}  # a rule's own


def assign(record, name, value):
    setter = setattr if type(record) in CAPTURED else object.__setattr__  # others may be frozen
    setter(record, name, value)


class Records:
    def __init__(self):
        self.by_number = {}
        self._numbers = {}
        self._saved = {}
        self._unvisited = []

    def plain(self, value):
        """As JSON, with each record as its number."""
        cls = type(value)
        if value is None or cls in (bool, int, float, str):
            return value
        for name, constant in CONSTANTS.items():
            if value is constant:
                return ["constant", name]
        if isinstance(value, enum.Enum):
            return ["member", name_of(cls), value.name]
        if cls in (dict, Counter):
            return ["dict", *([self.plain(k), self.plain(v)] for k, v in value.items())]
        if cls is slice:
            return ["slice", value.start, value.stop, value.step]
        if cls in COLLECTIONS.values():
            return [cls.__name__, *map(self.plain, value)]
        if isinstance(value, tuple):
            return ["named", name_of(cls), *map(self.plain, value)]
        self._unvisited.append(value)
        return ["record", self._number(value)]

    def _number(self, record):
        number = self._numbers.setdefault(id(record), str(len(self._numbers)))
        self.by_number[number] = record
        return number

    def changes(self):
        """Of the records that `plain` has met since the last call, and all that they lead to."""
        changed = {}
        visited = set()
        while self._unvisited:
            record = self._unvisited.pop()
            number = self._number(record)
            if number in visited:
                continue
            visited.add(number)
            fields = {name: self.plain(value) for name, value in fields_of(record).items()}
            saved = self._saved.get(number, {})
            news = {name: value for name, value in fields.items() if saved.get(name, ()) != value}
            if news or number not in self._saved:
                changed[number] = [name_of(type(record)), news]
            self._saved[number] = fields
        return changed

    def apply(self, changes):
        for number, (name, _) in changes.items():
            if number not in self.by_number:
                self.by_number[number] = record = (cls := class_named(name)).__new__(cls)
                self._numbers[id(record)] = number
        for number, (_, fields) in changes.items():
            for name, value in fields.items():
                assign(self.by_number[number], name, self.live(value))

    def live(self, plain):
        match plain:
            case ["record", number]:
                return self.by_number[number]
            case ["constant", name]:
                return CONSTANTS[name]
            case ["member", cls, name]:
                return class_named(cls)[name]
            case ["dict", *entries]:
                return {self.live(key): self.live(value) for key, value in entries}
            case ["slice", *ends]:
                return slice(*ends)
            case ["named", cls, *items]:
                return class_named(cls)(*map(self.live, items))
            case [kind, *items]:
                return COLLECTIONS[kind](map(self.live, items))
        return plain


class Audience:
    """The rules that time nothing, with `answer` in place of the observer."""

    def __init__(self, answer):
        def asking(names):
            return {name: functools.partial(answer, name) for name in names.split()}

        self.sampler = SimpleNamespace(clock=0, **asking("executions writes_watched look_closer"))
        questions = "stack calls fingerprint ledger copies_at backwards_watched divergences"
        run = SimpleNamespace(
            sampler=self.sampler, **asking(f"{questions} draw_lost_write draw_harm")
        )
        classes = map(registry.load, registry.RULES)
        self._rules = [cls(run) for cls in classes if not cls.measures]

    def tell(self, moment, event):
        hook = moment["hook"]
        self.sampler.clock = moment["clock"]
        for rule in self._rules:
            is_wanted = hook != "operation" or rule.wants(event.site)
            if rule.tensors_only == moment["tensors_only"] and is_wanted:
                getattr(rule, hook)(event)

    def findings(self, moment):
        self.sampler.clock = moment["clock"]
        return in_order(one_for_each_bug([one for rule in self._rules for one in rule.findings()]))


class Recorder:
    def __init__(self, state):
        self.trace = []
        self._state = state
        self._records = Records()
        self._audience = Audience(self._answer)
        state.start_round([self._listener(False), self._listener(True)])

    def _listener(self, tensors_only):
        hooks = {hook: functools.partial(self._hear, hook, tensors_only) for hook in HOOKS}
        return type("Ear", (Listener,), {"tensors_only": tensors_only, **hooks})()

    def _begin(self, hook, tensors_only, event):
        moment = {"hook": hook, "tensors_only": tensors_only, "clock": self._state.sampler.clock}
        moment |= {"event": self._records.plain(event), "answers": {}}
        moment["changes"] = [self._records.changes()]
        self.trace.append(moment)
        return moment

    def _hear(self, hook, tensors_only, event):
        self._audience.tell(self._begin(hook, tensors_only, event), event)

    def _answer(self, question, *arguments):
        asked = self._state if hasattr(self._state, question) else self._state.sampler
        answer = getattr(asked, question)(*arguments)
        moment = self.trace[-1]
        key = json.dumps([question, self._records.plain(arguments)])
        moment["answers"][key] = self._records.plain(answer)
        moment["changes"].append(self._records.changes())
        return answer

    def finish(self):
        """Gives the findings of the live run."""
        every_record = list(self._records.by_number.values())
        moment = self._begin("end", False, every_record)
        moment["event"] = None
        return self._audience.findings(moment)


def recorded(text):
    """The trace of a program, and its findings."""
    from recording import recording

    with recording(__name__="__main__") as run:
        recorder = Recorder(run.state)
        run.run(text, catching=Exception)
        findings = recorder.finish()
    return recorder.trace, findings


def replayed(trace):
    """The findings."""
    records = Records()

    def answer(question, *arguments):
        return records.live(moment["answers"][json.dumps([question, records.plain(arguments)])])

    audience = Audience(answer)
    for moment in trace:
        for changes in moment["changes"]:
            records.apply(changes)
        if moment["hook"] != "end":
            audience.tell(moment, records.live(moment["event"]))
    return audience.findings(moment)


if __name__ == "__main__":
    moments, _ = recorded(Path(sys.argv[1]).read_text())
    lines = (json.dumps(moment, separators=(",", ":")) for moment in moments)
    print("[\n" + ",\n".join(lines) + "\n]")
