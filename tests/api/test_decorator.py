"""In processes of their own, since the decorator starts an observer that stays."""

import pytest
from running import python, write

HEAD = """
import asyncio, dataclasses, inspect, pickle
import numpy as np
import tensorshare
def verdicts(f): return [(c.argument, c.result, str(c.memory)) for c in f.explanation.boundary]
"""


def run(folder, text, *launcher):
    script = write(folder, text)
    script.write_text(HEAD + script.read_text())
    done = python(folder, *launcher, "program.py")
    assert done.code == 0, done.stderr
    assert "internal error" not in done.stderr
    return done


@pytest.mark.parametrize("launcher", [(), ("-m", "tensorshare", "explain", "--output", "r.json")])
def test_boundary_mutations_conversions_and_findings(tmp_path, launcher):
    program = """
        @dataclasses.dataclass
        class Batch:
            flat: np.ndarray
        @tensorshare.explain
        def prepare(x, scale=2):
            "Doc."
            x *= scale
            x[[0]][:, 0] = 7
            return {"batch": Batch(x.reshape(-1))}, x.copy()
        for _ in range(5):
            prepare(np.ones((2, 2)))
        assert verdicts(prepare) == [
            ("x", "result[0]['batch'].flat", "shared"), ("x", "result[1]", "copied")
        ]
        assert prepare.explanation.mutated == ("x",)
        assert [f["rule"] for f in prepare.explanation.findings] == ["lost-write"]
        counts = {row["expression"]: row["count"] for row in prepare.explanation.conversions}
        assert counts["x.reshape(-1)"] == 5
        prepare(np.ones((2, 3)).T, scale=1)
        assert len(prepare.explanation.outcomes) == 2 and prepare.explanation.mutated == ()
        assert prepare.__doc__ == "Doc." and pickle.loads(pickle.dumps(prepare)) is prepare
    """
    said = run(tmp_path, program, *launcher).stderr
    assert said.count("tensorshare: prepare, call") == 2
    assert "mutated: x" in said
    assert "error[lost-write]" in said


def test_methods_generators_and_async(tmp_path):
    program = """
        explain, a = tensorshare.explain(quiet=True), np.ones(4)
        class Base:
            def tail(self, x): return x[1:]
        class Child(Base):
            @explain
            def tail(self, x): return super().tail(x)[1:]
            @explain
            @staticmethod
            def same(x): return x
            @classmethod
            @explain
            def own(cls, x): return x.copy()
        @explain
        def pieces(x):
            try:
                got = yield x[:2]
                yield x[got:].copy()
            finally:
                print("closed")
        @explain
        async def later(x):
            await asyncio.sleep(0)
            return x.T
        @explain
        async def stream(x):
            yield x[1:]
        async def main():
            return await later(a), [piece async for piece in stream(a)]
        Child().tail(a), Child.same(a), Child.own(a), asyncio.run(main())
        it = pieces(a)
        assert len(next(it)) == 2 and len(it.send(1)) == 3
        it.close()
        assert inspect.isgeneratorfunction(pieces) and inspect.iscoroutinefunction(later)
        functions = Child.tail, Child.same, Child.own, pieces, later, stream
        print(*(verdicts(f)[0][2] for f in functions))
        print(*(len(f.explanation.conversions) > 0 for f in functions))
    """
    done = run(tmp_path, program)
    assert done.stderr == ""
    assert done.stdout.split("\n")[:3] == [
        "closed",
        "shared aliased copied copied shared shared",
        "True False True True True True",
    ]


def test_without_source_text_the_boundary_alone(tmp_path):
    program = """
        exec("def tail(x): return x[1:]")
        def edited(x): return x[2:]
        with open(__file__, "r+") as file:
            text = file.read().replace("x[2:]", "x[3:]", 1)
            file.seek(0), file.write(text)
        for f in map(tensorshare.explain, (tail, edited, np.from_dlpack)):
            print(len(f(np.ones(4))), verdicts(f)[0][2], f.explanation.conversions)
    """
    done = run(tmp_path, program)
    assert done.stdout == "3 shared []\n2 shared []\n4 shared []\n"
    assert "only the boundary" in done.stderr


def test_it_keeps_nothing_alive_and_passes_errors_on(tmp_path):
    program = """
        import weakref
        @tensorshare.explain
        def fold(x): return x.reshape(2, 2)
        a = np.ones(4)
        fold(a)
        alive = weakref.ref(a)
        del a
        assert alive() is None
        for wrong in (lambda: fold(np.ones(3)), fold, lambda: tensorshare.explain(ignore=["x"])):
            try: wrong()
            except Exception as error: print(type(error).__name__)
    """
    assert run(tmp_path, program).stdout == "ValueError\nTypeError\nValueError\n"


def test_the_arrays_inside_an_object_count(tmp_path):
    program = """
        class Body:
            def __init__(self, v): self.v = v
        class Slotted:
            __slots__ = ("v",)
            def __init__(self, v): self.v = v
        explain = tensorshare.explain(quiet=True)
        @explain
        def bounce(b):
            b.v = -b.v
            return b.v[1:]
        @explain
        def fill(b, out):
            b.v = np.ones(2)
            out.append(b.v)
        @explain
        def wrap(x):
            return Body(x.T)
        for kind in (Body, Slotted):
            bounce(kind(np.ones(3)))
            assert bounce.explanation.mutated == ("b.v",)
            assert verdicts(bounce) == [("b.v", "result", "shared")]
        fill(Body(None), [])
        assert fill.explanation.mutated == ("b.v", "out[0]")
        wrap(np.ones(2))
        assert (verdicts(wrap), wrap.explanation.mutated) == ([("x", "result.v", "shared")], ())
        wrap = explain(lambda b: None)
        wrap(Body([Body(np.ones(1)) for _ in range(9000)]))
        assert wrap.explanation.unknown == ("b",)
    """
    run(tmp_path, program)
