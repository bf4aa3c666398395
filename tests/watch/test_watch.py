import gc
import sys
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from running import explain, python, tool, write

import tensorshare

ALIASES = ["a", "a[::-1]", "a.T", "a.reshape(-1)", "a[1:, ::2]", "np.asarray(memoryview(a))"]
WRITES = [
    "b[...] += 1",
    "b += 1",
    "b.flat[-1] += 1",
    "np.add(b, 1, out=b)",
    "b.fill(b.max() + 1)",
    "b.__iadd__(1)",
]
IDLE = ["b.sum()", "c = b.copy(); c += 1", "b[...] = b.copy()", "n = 1"]


def line_here():
    return sys._getframe(1).f_lineno


@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(ALIASES), st.sampled_from(WRITES + IDLE)), max_size=8))
def test_it_names_every_line_that_writes_through_any_alias(steps):
    lines = [line for alias, action in steps for line in (f"b = {alias}", action)]
    writing = [number for number, line in enumerate(lines, start=1) if line in WRITES]
    a = np.zeros((3, 4))
    with tensorshare.watch(a) as watch:
        exec(compile("\n".join(lines), "<steps>", "exec"), {"a": a, "np": np})
    assert [(c.file, c.line, c.count) for c in watch.changes] == [
        ("<steps>", n, 1) for n in writing
    ]


def test_a_line_is_printed_once_and_counted_every_time(capsys):
    large = np.zeros(3_000_000)
    with tensorshare.watch({"large": large}) as watch:
        for position in (1, 1_234_567, 2_999_999):
            large[position] = line_here()
    assert [(change.line, change.count) for change in watch.changes] == [(large[1], 3)]
    assert capsys.readouterr().err.count("large[position] =") == 1


def test_only_the_bytes_of_the_view_count():
    a = np.zeros((4, 4))
    with tensorshare.watch(a[:, 0]) as watch:
        a[:, 1] = 1
        a[2] = line_here()
    assert [change.line for change in watch.changes] == [a[2, 0]]


def test_a_write_in_a_library_names_its_line_and_the_callers():
    a = np.zeros((2, 2))
    with tensorshare.watch(a) as watch:
        np.fill_diagonal(a, line_here())
    (change,) = watch.changes
    assert "numpy" in change.file
    assert change.stack[0][:2] == (__file__, a[0, 0])


def test_a_write_in_a_new_thread():
    a = np.zeros(2)

    def work():
        a[0] = line_here()

    with tensorshare.watch(a) as watch:
        thread = threading.Timer(0.05, work)
        thread.start()
        thread.join()
    assert [change.line for change in watch.changes] == [a[0]]


def test_raise_ends_the_watch():
    a, before = np.zeros(2), sys.gettrace()
    with pytest.raises(AssertionError, match="the bytes of `a` changed"):  # noqa: SIM117
        with tensorshare.watch(a, on_change="raise"):
            a[0] = 1
            a[1] = 1
    a[0] = 2
    assert a.tolist() == [2, 0]
    assert sys.gettrace() is before


def test_it_keeps_nothing_alive_and_lets_an_array_be_resized(tmp_path):
    a = np.zeros(100)
    alive = weakref.ref(a)
    with tensorshare.watch(a) as watch:
        del a
        gc.collect()
        assert alive() is None
        np.ones(100)
    assert watch.changes == []
    write(
        tmp_path,
        """
        import sys, numpy as np, tensorshare
        def main():
            a, b = np.zeros(3), np.zeros(3)
            with tensorshare.watch(a, b) as w:
                a.resize(3000, refcheck=sys.version_info >= (3, 12))  # tracing adds a reference
                b[0] = 1
            print([change.line for change in w.changes])
        main()
        """,
    )
    assert python(tmp_path, "program.py").stdout == "[6]\n"


def test_what_cannot_be_watched_is_refused():
    with pytest.raises(TypeError, match="no array in a list"):
        tensorshare.watch([1, 2])
    with pytest.raises(ValueError, match="on_change"):
        tensorshare.watch(np.ones(1), on_change="stop")


HELPER = """
    import numpy as np, tensorshare
    a = np.zeros(3)
    def helper():
        a[1] = 1
        return 0
"""


def test_started_at_a_debugger_prompt_it_outlasts_continue(tmp_path):
    write(
        tmp_path,
        HELPER
        + (
            "    breakpoint()\n"
            "    n = 0\n"
            "    a[0] = 1\n"
            "    helper()\n"
            "    w.stop()\n"
            "    print([c.line for c in w.changes])\n"
        ),
    )
    run = python(tmp_path, "program.py", stdin="!w = tensorshare.watch(a)\ncontinue\n")
    assert run.stdout.endswith("[8, 4]\n"), run.stderr


def test_a_debugger_works_inside_a_watch(tmp_path):
    body = (
        "    with tensorshare.watch(a) as w:\n"
        "        breakpoint()\n"
        "        a[0] = 1\n"
        "        helper()\n"
        "        a[2] = 1\n"
        "    print([c.line for c in w.changes])\n"
    )
    write(tmp_path, HELPER + body)
    run = python(tmp_path, "program.py", stdin="tbreak helper\ncontinue\np 6 * 7\ncontinue\n")
    assert "helper()" in run.stdout and "42" in run.stdout
    assert run.stdout.endswith("[8, 4, 10]\n"), run.stderr


def test_debug_stops_right_after_the_write(tmp_path):
    body = (
        '    with tensorshare.watch(a, on_change="debug"):\n'
        "        a[0] = 5\n"
        "        a.sum()\n"
        "        a.max()\n"
        '    print("end")\n'
    )
    write(tmp_path, HELPER + body)
    run = python(tmp_path, "program.py", stdin="p float(a[0]) * 3\ncontinue\n")
    assert "15.0" in run.stdout and run.stdout.endswith("end\n"), run.stderr


def test_coverage_sees_the_same_lines(tmp_path):
    body = (
        "    with tensorshare.watch(a) as w:\n"
        "        a[0] = 1\n"
        "        helper()\n"
        "    print([c.line for c in w.changes])\n"
    )
    write(tmp_path, HELPER + body)
    assert python(tmp_path, "-m", "coverage", "run", "program.py").stdout == "[7, 4]\n"
    assert "100%" in python(tmp_path, "-m", "coverage", "report", "program.py").stdout


def test_the_option_lists_references_and_changes(tmp_path):
    text = """
        import numpy as np
        state = np.zeros(4)
        other = state[3:]
        history = []
        history.append(state[:2])
        def step(x):
            x[0] += 1
        for _ in range(500):
            step(state)
        other += 1
        count = sum([1, 2])
        if not count:
            never = np.ones(2)
    """
    places = [f"--watch=program.py:{line}" for line in (5, 11, 13)]
    kept, plain, unreached = explain(tmp_path, text, *places).report["watches"]
    steps = [(place["role"], place["line"]) for place in kept["locations"]]
    assert steps == [("shared", 2), ("shared", 5), ("shared", 6), ("changed", 7)]
    assert kept["locations"][-1]["count"] == 500
    assert {caller["file"] for caller in kept["locations"][-1]["stack"]} == {"program.py"}
    assert "gave no array" in plain["note"]
    assert "never ran" in unreached["note"]
    assert "500 times" in tool(tmp_path, "report", "report.json").stdout


@pytest.mark.parametrize("place", ["program.py", "program.py:9", "missing.py:1"])
def test_a_wrong_place_is_a_usage_error(tmp_path, place):
    write(tmp_path, "print('ran')")
    run = tool(tmp_path, "explain", "--watch", place, "program.py")
    assert (run.code, run.stdout) == (2, "")
    assert place in run.stderr


@pytest.mark.parametrize(
    ("make", "watched"),
    [
        ("mmap.mmap(-1, 64)", "memory"),
        ("shared_memory.SharedMemory(create=True, size=64)", "memory.buf"),
    ],
)
def test_watched_memory_may_be_closed(make, watched, tmp_path):
    text = f"""
        import mmap, tensorshare
        from multiprocessing import shared_memory
        memory = {make}
        with tensorshare.watch({watched}) as watch:
            {watched}[0] = 1
            getattr(memory, "unlink", int)()
            memory.close()
            print(len(watch.changes))
    """
    write(tmp_path, text)
    run = python(tmp_path, "program.py")
    assert (run.code, run.stdout) == (0, "1\n"), run.stderr


def test_a_recursion_error_stays_one(tmp_path):
    text = """
        import numpy as np, tensorshare
        def down(a):
            len(a)
            down(a)
        for watched in (np.ones(3), bytearray(3)):
            with tensorshare.watch(watched):
                try:
                    down(watched)
                except RecursionError:
                    print("caught")
    """
    write(tmp_path, text)
    assert python(tmp_path, "program.py").stdout == "caught\n" * 2
