"""The cache of rewritten code, and the functions that are rewritten only when they first run."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from running import python, tool, unchanged, write

from tensorshare._instrument import cache

LIBRARY = """
    def tail(x):
        return x[1:]
    def never(x):
        return x[2:]
"""
PROGRAM = "import numpy as np, library\nprint(library.tail(np.arange(3)))"
COUNT_REWRITES = """
    import atexit
    from tensorshare._instrument.rewriting import Rewriter
    made, make = [], Rewriter.__init__
    Rewriter.__init__ = lambda *given: made.append(make(*given))
    atexit.register(lambda: print(len(made)))
"""


def rewrites(folder, home, library=LIBRARY):
    """How many pieces of the library were rewritten, once the run has proved to be observed."""
    write(folder, library, "library.py")
    script = write(folder, COUNT_REWRITES)
    script.write_text(script.read_text() + PROGRAM)
    run = tool(folder, "explain", "--format", "json", "program.py", TENSORSHARE_CACHE_DIR=str(home))
    report = json.loads(run.stderr)
    assert (report["notices"], report["internal_errors"]) == ([], [])
    assert "library.py" in {row["file"] for row in report["conversions"]}
    return int(run.stdout.split()[-1])


def entries(home):
    return [path for path in home.rglob("*") if path.is_file()]


def test_only_what_runs_is_rewritten_and_only_once_even_in_a_copy_of_the_tree(tmp_path):
    home = tmp_path / "cache"
    assert rewrites(tmp_path / "one", home) == 2
    assert rewrites(tmp_path / "one", home) == 0
    assert rewrites(tmp_path / "a copy", home) == 0
    assert rewrites(tmp_path / "one", home, LIBRARY.replace("x[1:]", "x[:1]")) == 2
    assert not any(b"tensorshare gate" in path.read_bytes() for path in tmp_path.rglob("*.pyc"))


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped", "swapped", "no folder"])
def test_a_damaged_cache_only_costs_time(tmp_path, damage):
    home = tmp_path / "cache"
    rewrites(tmp_path, home)
    files = entries(home)
    contents = [path.read_bytes() for path in files]
    for path, old, other in zip(files, contents, contents[1:] + contents[:1], strict=True):
        flipped = old[:40] + bytes([old[40] ^ 1]) + old[41:]
        kinds = {"truncated": old[:-9], "flipped": flipped, "swapped": other}
        path.write_bytes(kinds.get(damage, b""))
    if damage == "no folder":  # which stops root too, as permissions would not
        shutil.rmtree(home)
        home.write_text("a file")
    assert rewrites(tmp_path, home) == 2


def test_many_processes_share_it(tmp_path):
    home = tmp_path / "cache"
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(lambda n: rewrites(tmp_path / str(n), home), range(6))) >= 2
    assert len(entries(home)) == 3


def test_its_size_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "HOME", str(tmp_path))
    for number in range(30):
        cache.write(f"aa{number}", os.urandom(100_000))
    assert sum(path.stat().st_size for path in entries(tmp_path)) <= cache.MAX_FOLDER_BYTES
    assert len(cache.read("aa29")) == 100_000


def test_a_first_call_cannot_be_told_from_a_later_one(tmp_path):
    library = """
        from __future__ import annotations
        import functools, sys, traceback, types, warnings, weakref
        import numpy as np
        def caller(): return sys._getframe(1).f_code.co_name, len(traceback.extract_stack()) > 0
        def old(): warnings.warn("old", stacklevel=2)
        def fails(a):
            return (np
                .reshape(a, 7))
        def every(a, /, b=2, *rest, c: Absent = 3, **more):
            "Its docstring."
            return sorted(locals().items())
        def drops(a):
            alive = weakref.ref(a)
            del a
            return alive() is None
        def down(n): return n and down(n - 1) + 1
        def looping():
            while True: return WHERE
        WHERE = "here"
        copied = types.FunctionType(looping.__code__, {"WHERE": "there"})
        class Base:
            def name(self): return "base"
        class Outer:
            class Child(Base):
                @functools.cache
                def name(self, *, __hidden=1):
                    return super().name(), __hidden, (lambda: 0).__qualname__
        def pieces(a):
            yield a[1:]
    """
    write(tmp_path, library, "library.py")
    program = """
        import inspect, traceback, warnings
        from library import *
        def main():
            for _ in range(2):
                with warnings.catch_warnings(record=True) as caught:
                    warnings.simplefilter("always")
                    old()
                try: fails(np.ones(2))
                except ValueError as error: lines = traceback.format_tb(error.__traceback__)
                print(caller(), caught[0].lineno, lines, every(1, 5, 6, a=7), every.__doc__)
                print(drops(np.ones(2)), down(800), copied(), looping(), Outer.Child().name())
                print(inspect.signature(every), inspect.getsource(down), list(pieces(np.ones(2))))
        main()
    """
    run = unchanged(tmp_path, program)
    assert (run.code, run.report["notices"]) == (0, []), run.stderr
    assert [row["count"] for row in run.rows("a[1:]")] == [2]


def test_a_profiler_that_starts_after_the_import_sees_calls_and_returns_in_pairs(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    program = """
        import sys, library
        seen = []
        def profile(frame, event, _):
            if frame.f_code.co_name == "tail":
                seen.append(event)
        sys.setprofile(profile)
        library.tail("ab"), library.tail("ab")
        sys.setprofile(None)
        print([event for event in seen if not event.startswith("c_")])
    """
    assert unchanged(tmp_path, program).stdout == "['call', 'return', 'call', 'return']\n"


def test_concurrent_imports_leave_the_interpreter_as_it_was(tmp_path):
    for number in range(16):
        write(tmp_path, f"x = [{number}]\n" + "x = x[:]\n" * 150, f"part{number}.py")
    program = """
        import gc, importlib, sys, warnings
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        before = list(warnings.filters)
        list(ThreadPoolExecutor(8).map(importlib.import_module, [f"part{n}" for n in range(16)]))
        print(sys.getrecursionlimit(), gc.isenabled(), warnings.filters == before)
    """
    assert unchanged(tmp_path, program).stdout == "1000 True True\n"
    assert python(tmp_path, "program.py").code == 0
