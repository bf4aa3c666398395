"""The traces that a real GPU gave, played again. `device_traces.py` says how to save them."""

import json

import pytest
from device_traces import replayed
from running import ROOT, marked_lines

from tensorshare._model.ordering import WaitKind

TRACES = sorted(ROOT.glob("tests/gpu/traces/*/*.jsonl"))
RULES = ("device-race", "stale-capture")


def halves_of(path):
    return list(map(json.loads, path.read_text().splitlines()))


def test_each_program_of_these_rules_has_a_trace():
    for rule in (*RULES, "correct"):
        programs = ROOT.glob(f"tests/gpu/programs/{rule}/*.py")
        assert {path.stem for path in programs} == {t.stem for t in TRACES if t.parent.name == rule}


@pytest.mark.parametrize("path", TRACES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_only_the_faulty_run_has_a_finding(path):
    traces = halves_of(path)
    if path.parent.name in RULES:
        faulty = traces.pop(0)
        (finding,) = replayed(faulty)
        assert finding["rule"] == path.parent.name
        assert marked_lines(faulty["program"]) & {place["line"] for place in finding["locations"]}
    for other in traces:  # a bug of another rule is no race
        assert other["events"]
        assert replayed(other) == []


@pytest.mark.parametrize(
    ("name", "dropped"),
    [
        ("handed_out_again", ["record_stream"]),
        ("prefetched_too_early", ["wait", WaitKind.WAIT]),
        ("read_before_it_arrives", ["wait", WaitKind.EVENT_DONE]),
    ],
)
def test_without_its_wait_the_twin_races(name, dropped):
    twin = halves_of(ROOT / f"tests/gpu/traces/device-race/{name}.jsonl")[1]
    twin["events"] = [event for event in twin["events"] if event[0:3:2] != dropped]
    assert [finding["rule"] for finding in replayed(twin)] == ["device-race"]
