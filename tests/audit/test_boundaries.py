"""The marks around each call of a function change nothing that a program can see."""

import json

import pytest
from running import python, tool, write

UNCHANGED = """
    import asyncio, contextlib, sys, weakref
    import numpy as np
    class Buffer:
        def __init__(self): self.data = np.ones(2)
        def grow(self, extra):
            with contextlib.suppress(ValueError):  # from Python 3.14 on, also with no tool
                self.data.resize(4)
            return self.data.shape
    def frees(x):
        watch = weakref.ref(x)
        del x
        return watch() is None
    def shadows(x, error):
        try:
            1 / 0
        except ZeroDivisionError as error:
            return sorted(locals())
        finally:
            print("finally")
    def echo(x):
        try:
            print((yield x), (yield from range(2)))
        except KeyError:
            yield "caught"
    async def later(x): return await asyncio.sleep(0, x.size)
    async def stream(x):
        yield x.size
        return
    async def main(): print(await later(np.ones(2)), [n async for n in stream(np.ones(3))])
    def deep(x): return deep(x)
    def lines(x):
        if x.size:
            return 1
    def trace(frame, event, _):
        if frame.f_code.co_name == "lines":
            seen.add(frame.f_lineno)
            return trace
    print(Buffer().grow(np.ones(1)), frees(np.ones(2)), shadows(np.ones(1), 0))
    steps = echo(np.ones(1))
    print(next(steps), steps.send(5), steps.throw(KeyError))
    asyncio.run(main())
    try:
        deep(np.ones(1))
    except RecursionError:
        print("too deep")
    seen = set()
    sys.settrace(trace)
    lines(np.ones(1))
    sys.settrace(None)
    print(sorted(seen))
    def fails(x):
        x += 1
        raise ValueError(x)
    fails(np.ones(1))
"""


def test_the_program_runs_as_under_plain_python(tmp_path):
    write(tmp_path, UNCHANGED)
    plain = python(tmp_path, "program.py")
    audited = tool(tmp_path, "audit", "--output", "report.json", "program.py")
    assert (audited.stdout, audited.stderr, audited.code) == (plain.stdout, plain.stderr, 1)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["internal_errors"] == report["notices"] == []
    assert ("fails", "changes") in [(row["function"], row["effect"]) for row in report["effects"]]


def test_branch_coverage_is_as_without_the_tool(tmp_path):
    pytest.importorskip("pytest_cov")
    library = """
        def first(x):
            for item in x:
                if item:
                    return item
        def steps(x):
            with open(__file__):
                yield x
            yield from x
    """
    write(tmp_path, library, "library.py")
    tests = "import library\ndef test_it(): library.first([0, 1]), list(library.steps([1]))"
    write(tmp_path, tests, "test_it.py")
    measured = []
    for options in ((), ("--tensorshare-audit",)):
        python(
            tmp_path, "-m", "pytest", "--cov=library", "--cov-branch", "--cov-report=json", *options
        )
        measured.append(json.loads((tmp_path / "coverage.json").read_text())["files"])
    assert measured[0] == measured[1]
    assert measured[0]["library.py"]["missing_branches"]
