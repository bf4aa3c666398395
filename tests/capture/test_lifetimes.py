"""A new array is never taken for a dead one, and knowing that does not change how arrays behave."""

import json
import random

import pytest
from running import tool, unchanged, write

HEAD = """
import copy, pickle
import numpy as np
class Box:
    def __init__(self, item):
        self.item = item
def eaten(x):
    x -= 0.25
    return (x * x).sum()
def scaled(x):
    own = np.asarray(x)
    own *= 0.5
    return own.sum()
ROW = np.arange(4.0) + 1
SAVED = pickle.dumps({"k": ROW})
"""
# Each gives a holder of a new array, and the way to that array.
MAKERS = [
    ("pickle.loads(SAVED)", "['k']"),
    ("copy.deepcopy([ROW])", "[0]"),
    ("copy.deepcopy(Box(ROW))", ".item"),
    ("dict(zip('k', map(np.copy, [ROW])))", "['k']"),
    ("{k: v.copy() for k, v in {'k': ROW}.items()}", "['k']"),
    ("next(map(np.negative, [ROW]))", ""),
    ("np.frombuffer(bytearray(32))", ""),
]
LOOKS = ["total += {}.sum()", "total += Box({}).item.sum()", "pass"]
# None is followed by a read of the same array.
LAST_USES = ["total += eaten({})", "total += scaled({})", "if step % 3: total += eaten({})"]


def short_lived_arrays(seed):
    dice = random.Random(seed)
    functions = []
    for number in range(24):
        maker, way = dice.choice(MAKERS)
        lines = [f"held = {maker}", dice.choice(LOOKS), dice.choice(LAST_USES), "return total"]
        body = "".join(f"    {line.replace('{}', f'held{way}')}\n" for line in lines)
        functions.append(f"def f{number}(step, total=0.0):\n{body}")
    calls = " + ".join(f"f{number}(step)" for number in range(24))
    return f"{HEAD}{''.join(functions)}print(sum({calls} for step in range(60)))\n"


@pytest.mark.parametrize("core", ["compiled", "python"])
@pytest.mark.parametrize("seed", range(2))
def test_no_story_joins_two_arrays(seed, core, tmp_path):
    write(tmp_path, short_lived_arrays(seed))
    run = tool(tmp_path, "explain", "--output", "r.json", "program.py", TENSORSHARE_CORE=core)
    report = json.loads((tmp_path / "r.json").read_text())
    assert run.code == 0, run.stderr
    assert report["findings"] == report["suspects"] == report["internal_errors"] == []


@pytest.mark.parametrize("core", ["compiled", "python"])
def test_an_array_that_is_followed_is_resized_pickled_and_freed_as_ever(
    core, tmp_path, monkeypatch
):
    monkeypatch.setenv("TENSORSHARE_CORE", core)
    program = """
        import pickle, tracemalloc, weakref
        import numpy as np
        from numpy._core.multiarray import get_handler_name
        def grown():  # Python 3.14 resizes only a local variable's array
            array = np.ones(100_000)
            array.resize(200_000)
            count = weakref.getweakrefcount(array)
            array.__setstate__(array.__reduce__()[2])
            return count
        tracemalloc.start()
        weak = sum(grown() for step in range(600))
        print(get_handler_name(np.ones(3)), weak)
        print(tracemalloc.get_traced_memory()[1] < 20_000_000)
    """
    assert unchanged(tmp_path, program).stdout == "default_allocator 0\nTrue\n"
