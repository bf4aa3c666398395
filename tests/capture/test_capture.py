"""What happens once in a long run, in an execution that the analysis does not inspect."""

import gc
import importlib.util
import json
import random
import weakref

import numpy as np
import pytest
from recording import recording
from running import explain, python, tool, unchanged, write

from tensorshare._analysis.context.sampling import LATER_TEST
from tensorshare._instrument.units import gates_of
from tensorshare._model import syntax
from tensorshare._model.source import Role, Source

IS_BUILT = importlib.util.find_spec("tensorshare._capture.native") is not None
STEPS = 5000

# In each, `{rare}` holds in one step, and `{copy}` is all that separates the bug from its twin.
RARE_HARM = {
    "a parameter is written": """
        def norm(values):
            values -= values.min()
            return (values**2).sum()
        table = np.arange(1.0, 9.0)
        for step in range({steps}):
            norm(table{copy} if {rare} else table + 0)
        print(table.sum() != 36)
    """,
    "a conversion shares": """
        def scaled(values):
            result = values.astype(float, copy=False){copy}
            result *= 2
            return result + 1
        whole, real = np.arange(6), np.arange(6.0)
        for step in range({steps}):
            scaled(real if {rare} else whole)
        print(real.sum() != 15)
    """,
    "one element of a large array is stored": """
        def patched(values):
            values[31_337] = 0
            return values[31_000:32_000] * 2
        image, scratch = np.ones(40_000), np.ones(40_000)
        for step in range({steps}):
            patched(image{copy} if {rare} else scratch.copy())
        print(image.sum() != 40_000)
    """,
    "a mask that is usually empty is not": """
        def clipped(values, limit):
            values = np.asarray(values){copy}
            values[values > limit] = limit
            return values * 2
        heights = np.arange(4.0)
        for step in range({steps}):
            clipped(heights, 1 if {rare} else 9)
        print(heights.sum() != 6)
    """,
    "a store goes through flat": """
        def damped(matrix):
            matrix.flat[::4] += 1
            return matrix @ matrix
        gram = np.ones((3, 3))
        for step in range({steps}):
            damped(gram{copy} if {rare} else gram + 0)
        print(gram.sum() != 9)
    """,
    "a call writes its output": """
        def roots(values):
            own = np.asarray(values)
            np.sqrt(own, out=own)
            return own + 1
        areas = np.full(4, 16.0)
        for step in range({steps}):
            roots(areas{copy} if {rare} else [4.0, 9.0])
        print(areas.sum() != 64)
    """,
    "one entry of a long list is no copy": """
        position, path = np.zeros(2), []
        for step in range({steps}):
            position += 1
            path.append(position{copy} if {rare} else position.copy())
        print(len(np.unique(np.stack(path))) != {steps})
    """,
}


def rare_program(name, copy, seed):
    step = random.Random(f"{name} {seed}").randrange(STEPS // 10, STEPS - 10)
    body = RARE_HARM[name].format(steps=STEPS, rare=f"step == {step}", copy=copy)
    return "\n        import numpy as np" + body


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("copy", ["", ".copy()"], ids=["bug", "twin"])
@pytest.mark.parametrize("name", RARE_HARM)
def test_harm_in_one_step_of_thousands_is_found(tmp_path, name, copy, seed):
    run = explain(tmp_path, rare_program(name, copy, seed))
    assert run.stdout == f"{not copy}\n"
    assert len(run.alarms) == (not copy), run.report["suspects"]


@pytest.mark.skipif(not IS_BUILT, reason="the core was not compiled")
@pytest.mark.parametrize("name", RARE_HARM)
def test_the_two_cores_give_the_same_report(tmp_path, name):
    write(tmp_path, rare_program(name, "", 0))
    reports = {}
    for core in ("compiled", "python"):
        tool(tmp_path, "explain", "--output", "r.json", "program.py", TENSORSHARE_CORE=core)
        reports[core] = json.loads((tmp_path / "r.json").read_text())
        shown = tool(tmp_path, "report", "r.json").stdout
        assert ("(not compiled)" in " ".join(shown.split())) == (core == "python")
        for row in reports[core]["conversions"]:
            del row["source"], row["result"]  # which have addresses
    for part in ("findings", "suspects", "conversions"):
        assert reports["compiled"][part] == reports["python"][part]


def test_a_million_probes_leave_no_reference_and_no_memory_behind(tmp_path):
    program = """
        import gc, sys
        import numpy as np
        class Holder: pass
        def step(array, holder, box, index):
            view = array[index]
            view += 1
            holder.kept = box["kept"] = view
            first, second = view, array.reshape(2, 4)
            return first.sum() + second[0].sum()
        given = np.ones(8), Holder(), {}, slice(1, 3)
        counts, blocks = [], []
        for steps in (5_000, 45_000):
            for _ in range(steps):
                step(*given)
            gc.collect()
            counts.append([sys.getrefcount(one) for one in given[:3]])
            blocks.append(sys.getallocatedblocks())
        print(counts, blocks[1] - blocks[0] < 10_000)
    """
    assert unchanged(tmp_path, program).stdout.endswith("True\n")


def test_an_index_of_the_programs_own_is_neither_kept_nor_asked_twice(tmp_path):
    program = """
        import numpy as np
        events = []
        class Position:
            def __index__(self):
                events.append("asked")
                return 1
            def __del__(self):
                events.append("freed")
        first = np.zeros(4)
        second = first
        for step in range(300):
            second[Position()] = step
            second[Position():] += 1
            events.append("next")
        print(events, first.sum())
    """
    assert "freed" in unchanged(tmp_path, program).stdout


def test_the_report_says_when_there_were_too_many_arrays_to_follow(tmp_path):
    program = """
        import numpy as np
        kept = []
        for step in range({}):
            row = np.ones(2)
            kept.append(row)
    """
    assert explain(tmp_path, program.format(10_000)).report["notices"] == []
    (notice,) = explain(tmp_path, program.format(40_000)).report["notices"]
    assert "too many arrays" in notice


def test_a_late_test_of_a_large_suite_is_blamed_for_what_it_does_with_familiar_code(tmp_path):
    arithmetic = "\n".join(f"    x = x * 1.0 + np.abs(x[::-1]) * {n} * 0" for n in range(40))
    write(tmp_path, f"import numpy as np\ndef busy(x):\n{arithmetic}\n    return x", "busy.py")
    tests = """
        import numpy as np, pytest
        from busy import busy
        def spread(values):
            values = np.asarray(values, dtype=float)
            values -= values.mean()
            return (values**2).sum()
        @pytest.mark.parametrize("number", range(200))
        def test_spread(number):
            busy(np.ones(3))
            data = np.arange(3, dtype=float if number == 190 else int)
            spread(data)
            print("changed" if data.sum() != 3 else "")
    """
    write(tmp_path, tests, "test_many.py")
    run = python(tmp_path, "-m", "pytest", "-s", "--tensorshare", "--tensorshare-output", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert run.stdout.count("changed\n") == 1
    assert any("large suite" in notice for notice in report["notices"])
    assert [one["tests"] for one in report["findings"]] == [["test_many.py::test_spread[190]"]]


def test_an_array_in_a_new_object_is_not_taken_for_a_dead_one_with_its_id(tmp_path):
    library = """
        import numpy as np
        class Sparse:
            def __init__(self): self.data = np.ones(6)
    """
    write(tmp_path, library, "library.py")
    program = """
        import numpy as np
        from library import Sparse
        def squared_norm():
            matrix = Sparse()
            entries = np.asarray(matrix.data)
            entries **= 2
            return (entries * 2).sum()
        print(sum(squared_norm() for _ in range(3000)))
    """
    assert explain(tmp_path, program, "--exclude", "library.py").alarms == []


@pytest.mark.parametrize("copy", [False, True])
def test_an_option_permits_a_write_only_in_the_call_that_consults_it(tmp_path, copy):
    program = f"""
        import numpy as np
        def checked(values, copy):
            return np.array(values) if copy else values
        def total(values):
            return checked(np.ones(2), False).sum() * values
        def scaled(values, copy):
            own = values if not copy else np.asarray(values)
            total(own)
            own *= 2
            return own + 1
        def unscaled(values):
            own = np.asarray(values)
            total(own)
            own /= 2
            return own + 1
        first, second = np.ones(3), np.ones(3)
        for step in range(3000):
            scaled(first if step == 2001 else first + 0, {copy})
            unscaled(second if step == 2501 else second + 0)
        print(first.sum(), second.sum())
    """
    run = explain(tmp_path, program)
    written = [at["code"] for f in run.alarms for at in f["locations"] if at["role"] == "written"]
    assert run.stdout == "6.0 1.5\n"
    assert written == ["own *= 2"] * copy + ["own /= 2"]


def test_a_place_that_a_comprehension_filled_does_not_diverge_from_itself():
    with recording(np=np) as recorded:
        recorded.run("""
            def advance():
                mean = state["mean"]
                mean *= 0.5
                return mean + 1
            state = {"mean": np.ones(3)}
            advance()
        """)
        recorded.start_round(LATER_TEST)
        recorded.run("""
            saved = {"mean": np.ones(3)}
            state = {key: np.asarray(value) for key, value in saved.items()}
            advance(), advance()
            own = state["mean"]
            own *= 2
            own + 1
            advance()
        """)
        assert recorded.divergences
        assert recorded.findings == []


def test_a_store_through_a_mask_that_is_always_empty_is_no_finding(tmp_path):
    program = """
        import numpy as np
        def cleaned(values):
            values[np.isnan(values)] = 0
            return values * 2
        data = np.ones(3)
        for step in range(3000):
            cleaned(data) + data
    """
    assert explain(tmp_path, program).alarms == []


def test_a_syntax_tree_that_the_collector_cannot_see_is_still_freed():
    tree = syntax.tree_of(Source("deep.py", "x = [" + "+".join("a" * 200) + "]", "deep.py"))
    assert not gc.is_tracked(tree.root)
    root = weakref.ref(tree.root)
    del tree
    syntax.tree_of.cache_clear()
    assert root() is None


@pytest.mark.parametrize("copy", ["", ".copy()"], ids=["bug", "twin"])
@pytest.mark.parametrize("step", [5, 700, 2990, 2999])
@pytest.mark.parametrize(
    "join",
    [
        "np.concatenate([text, ones])",
        "np.hstack((ones, text[1:]))",
        "np.stack([text[i : i + 3] for i in range(4)])",
    ],
)
def test_a_join_reads_its_parts_in_any_step(tmp_path, join, step, copy):
    program = f"""
        import numpy as np
        def centred(values):
            values -= values.mean()
            return values * 2
        text, ones = np.arange(50.0), np.ones(50)
        for step in range(3000):
            centred(text{copy} if step == {step} else np.arange(50.0))
            latest = {join}
        print(latest.min() < 0)
    """
    run = explain(tmp_path, program)
    assert run.stdout == f"{not copy}\n"
    assert run.rules == ["write-through"] * (not copy)


@pytest.mark.parametrize(("source", "is_skipped"), [("rows", True), ("table", False)])
def test_slices_that_are_only_joined_are_soon_skipped(source, is_skipped):
    """An object's own `__getitem__` could fill one buffer again and again."""
    with recording(np=np) as recorded:
        text = recorded.run(f"""
            class Table:
                def __getitem__(self, part):
                    return rows[part]
            rows, table = np.ones(8), Table()
            for _ in range(1000):
                batch = np.stack([{source}[i : i + 2] for i in range(4)])
        """)
        (unit,) = (one for one in recorded.state.units.values() if one.source is text)
        (element,) = (gate for gate in unit.built if gate.sites[-1].role is Role.YIELDED)
        assert (element.tap.skipped > 3000) == is_skipped


def test_a_return_that_only_a_library_takes_is_soon_skipped():
    """As a data set's items are, which an inspection has looked into all the same."""
    with recording(np=np) as recorded:
        recorded.run("""
            rows = np.ones((8, 2))
            def item(i):
                return np.asarray(rows[i % 8]), i
            for _ in map(len, map(item, range(10_000))):
                pass
        """)
        gates = gates_of(recorded.names["item"].__code__)
        assert min(gate.tap.skipped for gate in gates) > 9000
