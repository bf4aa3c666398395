"""Programs that would notice an observer. Each must print and raise as under plain Python."""

import pytest
from running import explain, python, tool, unchanged, unix_only, write

PROGRAMS = {
    "main module": """
        "A docstring."
        import atexit, signal, sys, threading, time
        print(__name__, __doc__, __file__, __spec__, sys.path[0], type(__builtins__))
        print(sorted(set(globals()) - {"__annotations__"}), signal.getsignal(signal.SIGTERM))
        atexit.register(print, "at exit")
        threading.Thread(target=lambda: (time.sleep(0.1), print("thread"))).start()
    """,
    "scopes": """
        import numpy as np
        a = np.arange(4)
        class Base:
            def f(self): return a[1:]
        class Child(Base):
            n = 2
            doubled = [i * 2 for i in range(n)]
            def f(self):
                self.__hidden = super().f()
                self.__hidden += 0
                return sorted(locals()), vars(self)
        def outer():
            count = 0
            def inner():
                nonlocal count
                count += (step := 2)
                del step
            inner()
            first, *rest = a
            match {"k": rest}:
                case {"k": [x, *_]} if x > 0: return count, int(x), eval("count")
        print(Child().f(), outer(), Child.doubled, Child.f.__code__.co_varnames)
        print(f"{a[0]!r:>{4}} {a[1:]=}", [[x * y for x in a[:2]] for y in a[2:] if y], 1 < a[2] < 3)
    """,
    "order of evaluation": """
        def say(x):
            print(x, end=" ")
            return x
        class Truth:
            def __bool__(self): return bool(say("asked"))
        table = {1: [0]}
        for _ in range(30):
            table[say(1)][say(0)] += say(2)
            table[say(3)], table[say(4)] = say(5), say(6)
            if not (Truth() and say(0) or Truth()): pass
            x = (Truth() or 1) and say(7) if Truth() else say(8)
            print(*say([]), **say({}))
    """,
    "generators and async": """
        import asyncio
        import numpy as np
        def rows(a):
            got = yield a[0]
            yield from a[got:]
        async def halves(a):
            for half in np.split(a, 2):
                await asyncio.sleep(0)
                yield half.reshape(-1)
        async def total(a):
            return [x.sum() async for x in halves(a)]
        async def main():
            return await asyncio.gather(*(total(np.arange(4) + i) for i in range(20)))
        it = rows(np.eye(3))
        print(next(it), it.send(1), list(it), asyncio.run(main()))
    """,
    "lifetimes": """
        import array, gc, sys, weakref
        import numpy as np
        gc.disable()
        class Loud(np.ndarray):
            def __del__(self): print("freed")
        def use(x): return x[1:].sum()
        def live():
            use(np.ones(3).view(Loud))
            a = np.ones(4)
            a[1:].sum(), np.asarray(a)
            a.resize(8)
            np.ndarray.resize(a, 16)
            size = 16
            a.resize(size * 2)
            np.ndarray.resize(a, size * 3)
            print(sys.getrefcount(a), weakref.getweakrefcount(a))
            b = array.array("d", [1.0])
            np.frombuffer(b).sum()
            b.append(2.0)
        for _ in range(3): live()
    """,
    "hostile objects": """
        import numpy as np
        def trap(name):
            def method(*args): print("called", name); raise RuntimeError(name)
            return method
        names = "__getattr__ __len__ __eq__ __hash__ __iter__ __bool__ __repr__ __array__ items"
        traps = {name: trap(name) for name in names.split()}
        for name in ("shape", "strides", "base", "__array_interface__", "__class__"):
            traps[name] = property(trap(name))
        Meta = type("Meta", (type,), {n: trap(n) for n in ("__eq__", "__hash__", "__getattr__")})
        def keep(x): return [x, {"k": x}]
        for base in (object, list, dict, tuple):
            x = Meta("Hostile", (base,), traps)()
            y = keep(x)[0]
            z = keep({"k": np.ones(2), 1: x})
        sub = np.ones(3).view(type("Sub", (np.ndarray,), traps))
        keep(sub[1:])
        print("done")
    """,
    "warnings and tracebacks": """
        import warnings
        import numpy as np
        def old(): warnings.warn("old", stacklevel=2)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            old()
            (np
                .log(np.zeros(1)))
        print([w.lineno for w in caught])
        def fold(a):
            return (a[1:]
                .reshape(5, 5))
        try: fold(np.ones(3))
        except ValueError as error: raise KeyError(1) from error
    """,
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        def work(i):
            a = np.full(8, i)
            a[2:] += a[:-2].copy()
            return int(a.reshape(2, 4).T.ravel().sum())
        print(sum(ThreadPoolExecutor(8).map(work, range(3000))))
    """,
    "random numbers and recursion": """
        import random
        import numpy as np
        random.seed(0), np.random.seed(0)
        for _ in range(500): np.random.rand(3)[1:]
        print(random.random(), np.random.rand())
        def down(a): return down(a[:])
        try: down(np.ones(2))
        except RecursionError: print("too deep")
    """,
    "marshalled and pickled code": """
        import marshal, subprocess, sys, types
        import cloudpickle
        def tail(x): return x[1:]
        print(types.FunctionType(marshal.loads(marshal.dumps(tail.__code__)), {})("abc"))
        code = "import pickle, sys; sys.modules['tensorshare'] = None; "
        code += "print(pickle.load(sys.stdin.buffer)('xyz'))"
        sys.stdout.flush()
        subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(tail), check=True)
    """,
    "a handler that calls the previous one": """
        import os, signal
        def handler(number, frame):
            print("saving", flush=True)
            if callable(previous): previous(number, frame)
        previous = signal.signal(signal.SIGTERM, handler)
        signal.raise_signal(signal.SIGTERM)
        print("went on")
    """,
}


@pytest.mark.parametrize("options", [(), ("--exhaustive",)], ids=["sampled", "exhaustive"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_same_as_plain_python(tmp_path, name, options):
    run = unchanged(tmp_path, PROGRAMS[name], *options)
    assert run.stdout
    assert run.code == (name == "warnings and tracebacks"), run.stderr
    assert run.alarms == []


def test_a_very_long_sum_is_observed(tmp_path):
    terms = " + ".join(["a"] * 900)
    run = unchanged(tmp_path, f"import numpy\na = numpy.ones(3)\nprint({terms}, a[1:])")
    assert run.rows("a[1:]")
    assert run.report["notices"] == []


def test_the_debugger_steps_through_the_same_lines(tmp_path):
    program = """
        def tail(x):
            y = x[1:]
            return y
        a = b"abc"
        breakpoint()
        b = tail(a)
        print(b)
    """
    write(tmp_path, program)
    typed = "s\ns\nn\np x, y\nn\nn\nc\n"
    observed = tool(tmp_path, "explain", "program.py", stdin=typed)
    assert observed.stdout == python(tmp_path, "program.py", stdin=typed).stdout


@unix_only
def test_an_alarm_gets_through_the_pipe_reader_and_leaves_no_pipe_open(tmp_path):
    text = """
        import os, signal, time
        from tensorshare._system import reading
        def ring(*_):
            raise TimeoutError
        def spin():  # Python 3.13 leaves a loop's jump back out of the `try` around it
            end = time.monotonic() + 5
            while time.monotonic() < end:
                reading._through_a_pipe([id(ring)], 8)
        signal.signal(signal.SIGALRM, ring)
        caught, before = 0, len(os.listdir("/dev/fd"))
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.001)
                spin()
            except TimeoutError:
                caught += 1
        print(caught, len(os.listdir("/dev/fd")) - before)
    """
    write(tmp_path, text)
    run = python(tmp_path, "program.py")
    assert run.stdout == "300 0\n", run.stderr


def test_threads_give_no_internal_error(tmp_path):
    text = """
        import sys, threading
        import numpy as np
        sys.setswitchinterval(1e-5)
        def work(total):
            kept = []
            for step in range(300):
                view = total[:2]
                view += 1
                kept.append({"at": view.copy()})
        totals = [np.zeros(4) for _ in range(4)]
        threads = [threading.Thread(target=work, args=(total,)) for total in totals]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(sum(totals))
    """
    for options in ((), (), ("--exhaustive",)):
        assert unchanged(tmp_path, text, *options).alarms == []


def test_threads_that_write_one_array_give_no_internal_error(tmp_path):
    text = """
        import sys, threading
        import numpy as np
        sys.setswitchinterval(1e-6)
        def work(total, at):
            for step in range(1500):
                view = total[at : at + 1]
                view += 1
        total = np.zeros(4)
        threads = [threading.Thread(target=work, args=(total, at)) for at in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(total)
    """
    for _ in range(3):
        assert unchanged(tmp_path, text).alarms == []


@pytest.mark.parametrize("method", ["log.Log.may_meet_news", "following.Capture.call_in"])
def test_a_fault_as_a_statement_begins_is_reported_and_not_raised(method, tmp_path):
    text = f"""
        import numpy as np
        from tensorshare._capture import following, log
        {method} = None
        total = np.zeros(4)
        for step in range(1500):
            total += total[0] + 1 > 0
        print(total)
    """
    write(tmp_path, text)
    run = tool(tmp_path, "explain", "program.py", TENSORSHARE_CORE="python")
    assert run.stdout == python(tmp_path, "program.py").stdout != ""
    assert "internal error: TypeError" in run.stderr


def test_a_thread_may_run_a_statement_at_any_point_while_another_first_meets_it(tmp_path):
    """Each new statement lets a second thread through at one more line of the gate's set-up."""
    helper = """
        import sys, threading
        def interleaved(function, at):
            lines = []
            def on_line(frame, event, _):
                lines.append(frame.f_lineno)
                if len(lines) == at:
                    other = threading.Thread(target=function)
                    other.start(), other.join()
                return on_line
            def on_call(frame, *_):
                return on_line if frame.f_code.co_qualname == "Gate._build" else None
            sys.settrace(on_call)
            function()
            sys.settrace(None)
            return len(lines) >= at
    """
    write(tmp_path, helper, "helper.py")
    text = "import numpy as np\nfrom helper import interleaved\na = np.ones(3)\n"
    text += "".join(f"print(interleaved(lambda: a[{n}:], {n}))\n" for n in range(1, 30))
    run = explain(tmp_path, text, "--exclude", "helper.py")
    was_joined = [line == "True" for line in run.stdout.split()]
    assert was_joined[5] and not was_joined[-1]
    counts = [row["count"] for row in run.report["conversions"]]
    assert counts == [1 + joined for joined in was_joined]


def test_an_audit_hook_hears_the_program_and_does_not_hang(tmp_path):
    program = """
        import sys
        import numpy as np
        heard = []
        def hook(event, arguments):
            if event == "mine":
                heard.append(arguments)
        sys.addaudithook(hook)
        sys.audit("mine", float(np.ones(3).sum()))
        print(heard)
    """
    assert unchanged(tmp_path, program).stdout == "[(3.0,)]\n"
