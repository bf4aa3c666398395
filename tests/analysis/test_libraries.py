"""What a library's calls do to the program's arrays, with no --include."""

import json
import shlex
import textwrap

import pytest
from running import (
    explain_quickly,
    python_quickly,
    tool,
    tool_quickly,
    unchanged,
    with_edits,
    write,
)

LIBRARY = """
    import numpy as np

    class Table:
        def __init__(self, rows):
            self.rows = rows

    class Slotted:
        __slots__ = ("rows",)
        def __init__(self, rows):
            self.rows = rows

    class Cache:
        def __init__(self):
            self.keys = [np.zeros(1)]

    class Walker:
        def __init__(self, start):
            self.place = start
            self.steps = np.zeros(1)
        def advance(self):
            self.place += 1
        def count(self):
            self.steps += 1
            return int(self.steps[0])

    class Plot:
        def __init__(self):
            self.axis = Table(None)
            self.axis._limits = np.zeros(2)

    def legend(plot):
        plot.axis._limits += 1
        return "legend"

    def spread(x):
        x -= x.mean()
        return float((x**2).mean())

    def spread_of_table(table):
        return spread(table.rows)

    def spread_of_entry(batch):
        return spread(batch["x"])

    def without_labels(batch):
        return float(batch.pop("labels").sum())

    def attend(token, cache):
        cache.keys[0] = np.append(cache.keys[0], token)
        return float(cache.keys[0].sum()), cache

    def remember(token, keys):
        keys.append(np.full(1, token))
        return len(keys)

    def centred(x):
        x -= x.mean()
        return x

    def centre(x):
        x -= x.mean()

    def centred_in_place(x):
        return spread(x)

    def scaled(x, copy=True, out=None):
        out = out if out is not None else x.copy() if copy else x
        out[...] = 2 * x
        return float(out.sum())

    def doubled(x):
        return 2 * x

    def checked(x):
        x *= -1
        raise ValueError("negative")

    def refuse(items):
        raise ValueError("no")

    def apply(function, x):
        function(x)
        return 1
"""
HEAD = """\
import sys; sys.path.append("site-packages")
import numpy as np
import measures
x = np.array([1.0, 2.0, 6.0])
"""
HARMED = {
    "array": "measures.spread(x) + 1  # <-\nprint(x.sum())",
    "object": """
        table = measures.Table(x.copy())
        s = measures.spread_of_table(table)  # <-
        print(table.rows.sum())
    """,
    "slots": """
        table = measures.Slotted(x.copy())
        s = measures.spread_of_table(table)  # <-
        print(table.rows.sum())
    """,
    "entry": "b = {'x': x.copy()}\ns = measures.spread_of_entry(b)  # <-\nprint(b['x'].sum())",
    "display": "s = measures.spread_of_entry({'x': x})  # <-\nprint(x.sum())",
    "cache": """
        prefix = measures.Cache()
        for token in (1.0, 2.0):
            answer = measures.attend(token, prefix)[0]  # <-
        print(answer)
    """,
    "list": """
        def ask():
            keys = [np.zeros(1)]
            for token in (1.0, 2.0):
                answer = measures.remember(token, keys)  # <-
            return answer
        print(ask())
    """,
    "kept": "w = measures.Walker(x)\nw.advance()  # <-\nprint(x.sum())",
    "late": """
        for step in range(300):
            y = x + step
            s = measures.spread(y)  # <-
            total = y.sum()
        print(total)
    """,
}
INNOCENT = {
    "never used": "s = measures.spread(x)",
    "nothing is returned": "measures.centre(x)\nprint(x.sum())",
    "taken back": "x = measures.centred(x)\nprint(x.sum())",
    "only the result is used": "y = measures.centred(x)\nprint(y.sum())",
    "by its name": "s = measures.centred_in_place(x)\nprint(x.sum())",
    "by an option": "s = measures.scaled(x, copy=False)\nprint(x.sum())",
    "an output": "y = np.zeros(3)\ns = measures.scaled(x, out=y)\nprint(y.sum())",
    "refilled": "s = measures.spread(x)\nx[:] = 1\nprint(x.sum())",
    "its own state": "w = measures.Walker(x)\nprint(w.count(), w.count(), w.steps.sum())",
    "a cache is taken back": """
        cache = measures.Cache()
        for token in range(300):
            answer, cache = measures.attend(token, cache)
    """,
    "and so a line later": """
        cache = measures.Cache()
        for token in range(300):
            out = measures.attend(token, cache)
            cache = out[1]
    """,
    "a new one each time": """
        for token in range(300):
            batch = {"x": x.copy(), "labels": x.copy()}
            s = measures.without_labels(batch)
    """,
    "the program's own callback": """
        def reset(_):
            x[:] = 0
        s = measures.apply(reset, x)
        print(x.sum())
    """,
    "an object that takes no weak reference": """
        import re
        s = measures.apply(int, re.I | re.M)
    """,
    "another object's private state": """
        plot = measures.Plot()
        legends = [measures.legend(plot), measures.legend(plot)]
    """,
    "a later operand": """
        batch = {"x": np.zeros(2), "labels": np.ones(2)}
        s = measures.apply(len, (batch, batch.pop("labels")))
        s = measures.apply(len, batch)
    """,
}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, LIBRARY, "site-packages/measures.py")
    return tmp_path


def program(body):
    return HEAD + textwrap.dedent(body).lstrip("\n") + "\n"


def changed_line(story):
    return next(place["line"] for place in story["locations"] if place["role"] == "changed")


@pytest.mark.parametrize("body", HARMED.values(), ids=HARMED)
def test_a_change_that_is_used_is_a_suspect_and_its_fix_ends_the_harm(folder, body):
    text = program(body)
    run = explain_quickly(folder, text)
    (story,) = run.alarms + run.report["suspects"]
    assert text.split("\n")[changed_line(story) - 1].endswith("# <-")
    (library,) = run.report["libraries"]
    assert (library["package"], library["changed"]) == ("measures", True)
    mended = explain_quickly(folder, with_edits(text, story["edits"]))
    assert mended.code == 0 and mended.stdout != run.stdout
    assert mended.alarms + mended.report["suspects"] == []


@pytest.mark.parametrize("body", INNOCENT.values(), ids=INNOCENT)
def test_a_call_that_is_there_to_write_is_silent(folder, body):
    run = explain_quickly(folder, program(body))
    assert run.code == 0, run.stderr
    assert run.alarms + run.report["suspects"] == []


def test_a_call_that_raises_halfway(folder):
    body = "try:\n    measures.checked(x)\nexcept ValueError:\n    pass\nprint(x.sum())"
    run = explain_quickly(folder, program(body))
    assert run.stdout == "-9.0\n"
    (story,) = run.report["suspects"]
    assert "raised after it had changed `x`" in story["message"]


def test_a_new_array_that_is_dropped(folder):
    text = program("measures.doubled(x)\nprint(x.sum())")
    (story,) = explain_quickly(folder, text).report["suspects"]
    assert story["rule"] == "discarded-result"
    assert python_quickly(folder, with_edits(text, story["edits"])).stdout == "18.0\n"


def test_nothing_outlives_a_call_that_raises(folder):
    body = """
        import weakref
        def attempt():
            items = [np.zeros(3), measures.Cache()]
            witness = weakref.ref(items[1])
            try:
                measures.refuse(items)
            except ValueError:
                del items
            return witness() is None
        print(all([attempt() for _ in range(200)]))
        measures.spread(x)
        x.resize(5)
    """
    assert unchanged(folder, program(body)).stdout == "True\n"


def test_the_command_in_the_report_finds_the_line(folder):
    run = explain_quickly(folder, program(HARMED["array"]))
    command = shlex.split(run.report["look_inside"])
    assert command == ["tensorshare", "explain", "--include", "measures", "program.py"]
    assert run.report["look_inside"] in tool_quickly(folder, "report", "report.json").stdout
    closer = tool_quickly(folder, *command[1:])
    line = textwrap.dedent(LIBRARY).split("\n").index("    x -= x.mean()")
    assert f"measures.py:{line}" in closer.stderr and "to look inside" not in closer.stderr


def test_a_library_that_gets_no_array_is_not_named(folder):
    assert "libraries" not in explain_quickly(folder, program("measures.doubled(2)")).report


def test_rows_of_a_library_stand_under_the_line_that_led_there(folder):
    text = program("y = 1\ns = measures.scaled(x)")
    (row,) = explain_quickly(folder, text, "--include", "measures").rows("x.copy()")
    assert row["called_from"] == [{"file": "program.py", "line": 6, "observed": 1}]
    shown = tool_quickly(folder, "report", "report.json").stdout
    assert "program.py:6  x.copy()" in shown and f"in measures.py:{row['line']}" in shown


OWN_FAULT = """
    import numpy as np

    def standardised(x):
        x -= x.mean()
        return x / np.abs(x).max()

    def summary(given):
        values = np.array(given)
        peak = standardised(values).max()
        return peak + values.sum()
"""


@pytest.mark.parametrize("command", ["bisect", "whatif"])
def test_trials_look_inside_when_the_program_gives_no_answer(folder, command):
    write(folder, OWN_FAULT, "site-packages/summaries.py")
    write(folder, program("import summaries\ns = summaries.summary(x)\nprint(s)\nassert s == 10"))
    run = tool(folder, command, "--output", "tried.json", "program.py")
    assert run.code == 0, run.stderr
    assert "looking inside summaries" in run.stderr
    (story,) = json.loads((folder / "tried.json").read_text())["findings"]
    assert story.get("proven") or story["matters"]
    assert story["edits"][0]["file"].endswith("site-packages/summaries.py")
