"""Memory that has gone, signals, and a process that was started in an odd state."""

import json
import mmap
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import ROOT, SIGHUP, TIMEOUT, explain, python, unchanged, unix_only, write

from tensorshare._backends import backend_of, contents
from tensorshare._model.overlap import byte_mask, indexed
from tensorshare._system import reading

VIEW = "import numpy as np\na = np.ones(4)\nb = a.reshape(2, 2)\n"
TOOL = f"{shlex.quote(sys.executable)} -m tensorshare"
SHRUNK = """
    import numpy as np, tensorshare
    np.save("rows.npy", np.ones((500, 500)))
    rows = np.load("rows.npy", mmap_mode="r+")
    kept = [rows, rows[300:]]
    np.save("rows.npy", np.ones(1))
"""


def shell(folder, command):
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT}
    return subprocess.run(["bash", "-c", command], cwd=folder, **options)


@pytest.mark.parametrize(
    "read", [reading.read, pytest.param(reading._through_a_pipe, marks=unix_only)]
)
def test_reading_gives_the_bytes_or_none(read, tmp_path):
    content = np.random.default_rng(0).bytes(3 * mmap.PAGESIZE)
    with open(tmp_path / "file", "w+b") as file:
        file.write(content)
        file.flush()
        mapping = mmap.mmap(file.fileno(), 0)
        start = np.frombuffer(mapping, np.uint8).ctypes.data
        assert read([start, start + 9], 5000) == content[:5000] + content[9:5009]
        if sys.platform != "win32":  # which lets no mapped file shrink
            file.truncate(10)
            assert read([start], len(content)) is None
        mapping.close()
    assert read([8], 1) is None


ends = st.none() | st.integers(-5, 5)
slices = st.builds(slice, ends, ends, st.sampled_from([None, 1, 2, -1, -3]))


@given(st.lists(slices | st.integers(-3, 2) | st.none(), max_size=3), st.booleans())
def test_indexing_and_reading_by_address_agree_with_numpy(parts, ellipsis):
    whole = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)
    index = (..., *parts) if ellipsis else (*parts, ...)
    part = indexed(backend_of(whole).layout(whole), index)
    assert part.shape == whole[index].shape
    covered = sorted(whole[index].ravel().tolist())
    assert sorted(b"".join(contents.chunks(part))) == covered
    assert byte_mask(part, whole.ctypes.data) == sum(1 << byte for byte in covered)


@unix_only
def test_a_mapped_file_that_shrank(tmp_path):
    ending = "    print(len(rows), [len(part[1:]) for part in kept])"
    assert unchanged(tmp_path, SHRUNK + ending, "--exhaustive").code == 0


@unix_only
def test_a_mapped_file_that_shrank_through_the_decorator_and_an_assertion(tmp_path):
    ending = """
    print(tensorshare.explain(lambda x: len(x))(rows))
    from tensorshare.testing import assert_not_mutated
    try:
        with assert_not_mutated(rows): pass
    except AssertionError as error: print("cannot be read" in str(error))
    """
    write(tmp_path, SHRUNK + ending)
    assert python(tmp_path, "program.py").stdout == "500\nTrue\n"


@pytest.mark.parametrize("options", [(), ("--exhaustive",)])
@pytest.mark.parametrize("handler", ["on_alarm", "functools.partial(forgetful, 0)", "Alarm()"])
@unix_only
def test_what_a_signal_handler_raises_reaches_the_program(tmp_path, handler, options):
    program = f"""
        import functools, signal, time
        import numpy as np
        def on_alarm(*_): raise TimeoutError
        def forgetful(extra, number, frame):
            del frame
            raise TimeoutError
        class Alarm:
            def __call__(self, number, frame): raise TimeoutError
        signal.signal(signal.SIGALRM, {handler})
        a, lost = np.zeros(100), 0
        def spin():  # Python 3.13 leaves a loop's jump back out of the `try` around it
            end = time.monotonic() + 2
            while time.monotonic() < end:
                b = a[1:].astype("f4")
                b += 1
        for trial in range(150):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                spin()
                lost += 1
            except TimeoutError:
                pass
        print(lost)
    """
    assert explain(tmp_path, program, *options).stdout == "0\n"


def test_a_stray_byte_in_a_comment(tmp_path):
    (tmp_path / "old.py").write_bytes(b"# caf\xe9\n" + VIEW.encode() + b"# \xff\n")
    run = unchanged(tmp_path, "import old")
    assert len(run.rows("a.reshape(2, 2)")) == (run.code == 0)


def test_modules_that_have_shims_import(tmp_path):
    program = """
        import doctest, multiprocessing.spawn, pdb, sys
        count: int = 1
        print(sys.modules["__main__"].__annotations__)
    """
    assert unchanged(tmp_path, program).stdout == "{'count': <class 'int'>}\n"


@unix_only
def test_a_deleted_working_folder(tmp_path):
    script = write(tmp_path, VIEW + "import sys; print(sys.path)")
    leave = "mkdir gone; cd gone; rmdir ../gone"
    done = shell(tmp_path, f"{leave}; {TOOL} explain {shlex.quote(str(script))}")
    assert (done.returncode, done.stdout) == (0, python(tmp_path, script).stdout)
    assert "a.reshape(2, 2)" in done.stderr


@pytest.mark.parametrize(("start", "redirect"), [("", "2>&-"), ("import os; os.close(2)\n", "")])
@unix_only
def test_the_report_never_goes_into_a_file_that_took_descriptor_2(tmp_path, start, redirect):
    write(tmp_path, VIEW + start + "import os; print(os.open('data', os.O_CREAT | os.O_WRONLY))")
    done = shell(tmp_path, f"{TOOL} explain program.py {redirect}")
    assert (done.stdout, (tmp_path / "data").read_text()) == ("2\n", "")
    assert done.returncode == (1 if redirect else 0)  # the report was lost
    assert ("a.reshape(2, 2)" in done.stderr) == (not redirect)


@pytest.mark.parametrize("command", [f"report {ROOT}/tests/saved/format-1.json", "rule lost-write"])
@unix_only
def test_a_full_disk_is_an_error(tmp_path, command):
    done = shell(tmp_path, f"{TOOL} {command} > /dev/full")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "No space left on device" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, SIGHUP])
@unix_only
def test_a_signal_while_hints_are_measured(tmp_path, number):
    program = f"""
        import os, signal, time
        import numpy as np
        from tensorshare._rules.hints import rewrites
        signal.signal({int(number)}, signal.SIG_DFL)
        rewrites.rank = lambda *_: os.kill(os.getpid(), {int(number)}) or time.sleep(60)
        np.array(np.ones(100_000)).astype(np.float32).sum()
    """
    run = explain(tmp_path, program)
    assert (run.code, len(run.report["conversions"])) == (-number, 2)
    assert "a signal interrupted" in run.report["notices"][0]


def test_work_grows_with_the_length_of_a_display_and_no_faster(tmp_path):
    def calls(items):
        display = ", ".join(f"a[{n % 3}:].sum()" for n in range(items))
        tracer = """
            import itertools
            calls = itertools.count()
            def trace(*_):
                next(calls)
                return trace
        """
        write(tmp_path, tracer, "site-packages/t.py")
        head = "import sys; sys.path.append('site-packages'); import t\n"
        body = f"sys.settrace(t.trace)\nx = [{display}]\nsys.settrace(None)\nprint(next(t.calls))"
        return int(explain(tmp_path, head + VIEW + body).stdout)

    assert calls(800) < 4.4 * calls(200)


@unix_only
def test_finished_children_are_merged_one_at_a_time(tmp_path):
    program = """
        import os, sys, tracemalloc
        import numpy as np
        for _ in range(int(sys.argv[1])):
            if not (child := os.fork()):
                np.ones(3)[1:]
                os._exit(0)
            os.waitpid(child, 0)
        from tensorshare._process.destination import Destination
        def write(_, report):
            print([tracemalloc.get_traced_memory()[1], report["conversions"][0]["count"]])
        Destination.write = write
        tracemalloc.start()
    """
    write(tmp_path, program + "    # " + "x" * 200_000)
    few, many = (
        json.loads(shell(tmp_path, f"{TOOL} explain program.py {n}").stdout) for n in (5, 40)
    )
    assert (few[1], many[1]) == (5, 40)
    assert many[0] < 1.5 * few[0]


@unix_only
def test_no_depth_of_the_stack_makes_calls_map_memory(tmp_path):
    program = """
        import resource
        def faults(): return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        def leaf(): pass
        def at(depth):
            if depth:
                return at(depth - 1)
            before = faults()
            for _ in range(500):
                leaf()
            return faults() - before
        at(0)
        print(max(map(at, range(400))))
    """
    assert int(explain(tmp_path, program).stdout) < 250
