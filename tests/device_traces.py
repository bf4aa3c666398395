"""Saves the waits, accesses and replays of a run on a GPU, and plays them again with none.

    python tests/device_traces.py FOLDER    # on a GPU; the saved ones are in tests/gpu/traces

A trace has the program's text and its events in order. It stays valid when the program changes.
"""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from running import ROOT, explain_after, halves

from tensorshare._analysis.devices.races import Races
from tensorshare._model.layout import Layout
from tensorshare._model.ordering import Wait, WaitKind
from tensorshare._model.source import Kind, Site, Source
from tensorshare._rules.devices.device_race import DeviceRace
from tensorshare._rules.devices.stale_capture import StaleCapture
from tensorshare._trace.devices import Access, StaleInput

EVENTS = "events.jsonl"


def _place(site):
    return site and [*site.span, *site.statement]


def _plain_access(access, race):
    where = access.layout.region
    facts = access.memory, access.writes, access.stream, access.time, access.is_exact
    return [["access", _place(access.site), _place(access.array), where, *facts]]


def _plain_stale_input(stale):
    places = map(_place, (stale.used, stale.replaced, stale.replayed))
    return [["stale", stale.text, *places, stale.is_freed, stale.doubt]]


def _save_calls(cls, name, plain):
    method = getattr(cls, name)

    def saved(own, *arguments):
        with open(EVENTS, "a") as file:
            file.writelines(json.dumps(event) + "\n" for event in plain(*arguments))
        return method(own, *arguments)

    setattr(cls, name, saved)


def start_recording():
    Path(EVENTS).touch()
    _save_calls(Races, "hear", lambda waits: [["wait", *wait] for wait in waits])
    _save_calls(Races, "guard", lambda memory: [["record_stream", memory]])
    _save_calls(Races, "add", _plain_access)
    _save_calls(StaleCapture, "stale_input", _plain_stale_input)


def recorded(text):
    with tempfile.TemporaryDirectory() as folder:
        explain_after(start_recording, folder, text)
        lines = Path(folder, EVENTS).read_text().splitlines()
    return {"program": text, "events": list(map(json.loads, lines))}


def replayed(trace):
    """The findings."""
    source = Source("program.py", trace["program"], "program.py")
    sites = {}
    run = SimpleNamespace(sampler=None)
    races, device_race, stale_capture = Races(), DeviceRace(run), StaleCapture(run)

    def site_at(place):
        made = place and Site(source, tuple(place[:4]), tuple(place[4:]), "", Kind.OTHER)
        return place and sites.setdefault(tuple(place), made)

    for event in trace["events"]:
        match event:
            case ["wait", time, kind, *handles]:
                races.hear([Wait(time, WaitKind(kind), *handles)])
            case ["record_stream", memory]:
                races.guard(memory)
            case ["access", site, array, [device, address, shape, strides, itemsize], *facts]:
                form = tuple(shape), tuple(strides), itemsize, address
                layout = Layout("Tensor", "torch", device, None, *form)
                access = Access(site_at(site), site_at(array), layout, *facts)
                race = races.race_with(access)
                races.add(access, race)
                if race is not None:
                    device_race.race(race)
            case ["stale", text, *places, is_freed, doubt]:
                stale_capture.stale_input(StaleInput(text, *map(site_at, places), is_freed, doubt))
    return device_race.findings() + stale_capture.findings()


def save(program, folder):
    """One line for each half of the program."""
    texts = [program.read_text()] if program.parent.name == "correct" else halves(program)
    path = Path(folder, program.parent.name, f"{program.stem}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(recorded(t), separators=(",", ":")) + "\n" for t in texts))


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        programs = sorted(ROOT.glob("tests/gpu/programs/*/*.py"))
        list(pool.map(save, programs, [sys.argv[1]] * len(programs)))
