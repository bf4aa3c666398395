"""Arrays that go a long way round, and late enough that little is inspected."""

import pytest
from running import explain_quickly, write

HEAD = "import inspect\nimport numpy as np\nimport torch\n"
SILENT = {
    "an array that is handed round and round": """
        def checked(function):
            def wrapper(*args, **kwargs):
                bound = inspect.signature(function).bind(*args, **kwargs)
                named = {name: value for name, value in bound.arguments.items()}
                assert named
                return function(*args, **kwargs)
            return wrapper
        def validated(w):
            return w, w.sum()
        def halved(w):
            w *= 0.99
            return w
        @checked
        def improved(w):
            w, _ = validated(w)
            w = halved(w)
            return w, 1
        w = np.ones(4)
        for _ in range(300):
            w, _ = improved(w)
            w.sum()
    """,
    "an object that is handed round and round": """
        class Body:
            def __init__(self):
                self.x = np.ones(4)
        def moved(bodies, n):
            same = bodies[:]
            same[n % 2].x[0] = same[n % 2].x.sum() / 5 + n
            return bodies
        bodies = [Body(), Body()]
        for n in range(300):
            bodies = moved(bodies, n)
        print(bodies[0].x.sum())
    """,
    "a store of what is there already": """
        def same(x):
            return x
        def solve():
            raw, scaled = np.ones(4), np.empty(4)
            for _ in range(600):
                z = same(raw)
                scaled[:] = raw * 0.5
                z *= 0.5
                scaled @ z
                raw[:] = scaled[:]
                raw *= 2
                raw + 1
        solve()
    """,
    "a part that is stored back by unpacking": """
        def turned(q, r):
            r[0] = r[1] + r[0]
            return q, r
        def solve():
            q, r = np.ones(2), np.ones(4)
            for _ in range(600):
                q, r[:3] = turned(q, r[:3])
                abs(r[0]) + 1
        solve()
    """,
    "a mask that may write, and does not": """
        data = np.arange(4.0)
        for _ in range(600):
            masked = np.ma.masked_where(data > 2, data, copy=False)
            masked.sum() + data.sum()
    """,
    "a model that runs in thousands of frames": """
        class Net(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x)
        def waiting(x):
            yield x + 1
        model, frames = Net(2, 2), []
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for _ in range(300):
            frames += [waiting(np.ones(1)) for _ in range(31)]
            [next(frame) for frame in frames[-31:]]
            optimizer.zero_grad()
            model(torch.ones(2)).sum().backward()
            optimizer.step()
    """,
}
MEANT = {
    "an editor that is dropped at once": """
        class Editor:
            def __init__(self, x):
                self._x = x
            def set(self, value):
                x = self._x
                x[0] = value
                return x
        data = np.ones(3)
        Editor(data).set(30.0)
        print(data.sum())
    """,
    "an editor that is dropped at the end of a chain": """
        class Row:
            def __init__(self, row):
                self._row = row
            def put(self, value):
                row = self._row
                row[0] = value
                return row
        class Editor:
            def __init__(self, x):
                self._x = x
            def __getitem__(self, number):
                return Row(self._x[number])
        data = np.ones((2, 3))
        Editor(data)[0].put(30.0)
        print(data.sum())
    """,
    "a helper that gathers into another argument": """
        def _moments(gradient, squares):
            gradient *= -1
            squares += gradient * gradient
            return squares.sum()
        gradient = np.ones(3)
        _moments(gradient, np.zeros(3))
        total = _moments(gradient, np.zeros(3))
        print(total + gradient)
    """,
    "a private method from another file": """
        from base import Base
        class Child(Base):
            def step(self, gradient):
                update = self._blend(gradient, np.ones(3))
                return update * gradient
        Child().step(np.ones(3))
    """,
    "a library's object that changes what it holds": """
        from library import Basis
        def pivot(basis):
            factors = Basis(basis)
            for step in range(3):
                factors.update(step)
                basis = factors.basis
            return basis
        print(pivot(np.zeros(3)))
    """,
}
BASE = """
    class Base:
        def _blend(self, gradient, momentum):
            gradient += momentum
            return gradient * 2
"""
LIBRARY = """
    class Basis:
        def __init__(self, basis):
            self.basis = basis
        def update(self, step):
            self.basis[step] = 1
"""


# How `entry` is kept, and how all that was kept is listed.
HISTORIES = {
    "prepended": ("history = [entry] + history", "history"),
    "spread": ("history = [*history, entry]", "history"),
    "spliced": ("history[:0] = [entry]", "history"),
    "in a partial": ("history.append(partial(np.asarray, entry))", "[h.args[0] for h in history]"),
    "in a namespace": ("history.append(SimpleNamespace(x=entry))", "[h.x for h in history]"),
    "from a generator": ("history.extend(one for one in [entry])", "history"),
    "linked": ("history = Node(entry, history)", "list(history.path())"),
    "in episodes": (
        "history += [[]] * (step % 100 == 0); history[-1].append(entry)",
        "[one for episode in history for one in episode]",
    ),
}


def run(folder, program):
    write(folder, BASE, "base.py")
    write(folder, LIBRARY, "library.py")
    text = HEAD + write(folder, program).read_text()
    done = explain_quickly(folder, text, "--exclude", "library.py")
    assert done.code == 0, done.stderr
    return done


@pytest.mark.parametrize("name", SILENT)
def test_it_gets_no_finding_and_no_suspect(name, tmp_path):
    done = run(tmp_path, SILENT[name])
    assert (done.alarms, done.report["suspects"]) == ([], [])


@pytest.mark.parametrize("name", MEANT)
def test_a_write_that_is_meant_is_only_a_suspect(name, tmp_path):
    done = run(tmp_path, MEANT[name])
    assert done.alarms == []
    assert done.report["suspects"]


def test_an_attribute_that_is_given_a_view_of_its_own_bytes_restores_nothing(tmp_path):
    program = """
        class Particle:
            def __init__(self):
                self.map = np.zeros((2, 2))
        best, other = Particle(), Particle()
        for step in range(900):
            other.map[0, :] = step
            other.map = best.map[:, :] if step in (700, 701) else best.map.copy()
        print(best.map.sum())
    """
    (alarm,) = run(tmp_path, program).alarms
    assert "restored-onto-itself" in alarm["signs"]


def test_a_record_is_a_suspect_beside_the_update_that_changes_it(tmp_path):
    program = """
        def _decay(weights):
            weights *= 0.5
        class Optimizer:
            def step(self, weights):
                self.start = weights
                _decay(weights)
                print(np.abs(self.start))
        weights = np.ones(3)
        Optimizer().step(weights)
        print(weights.sum())
    """
    assert "stale-snapshot" in [one["rule"] for one in run(tmp_path, program).report["suspects"]]


@pytest.mark.parametrize("first", [450, -9], ids=["bug", "twin"])
@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_is_followed_whatever_holds_it(name, first, tmp_path):
    keep, kept = HISTORIES[name]
    program = f"""
        from functools import partial
        from types import SimpleNamespace
        class Node:
            def __init__(self, value, parent):
                self.value, self.parent = value, parent
            def path(self):
                node = self
                while node:
                    yield node.value
                    node = node.parent
        state, history = np.zeros(8), []
        for step in range(700):
            state += 1
            entry = state if {first} <= step < {first + 3} else state + 0
            {keep}
        print(np.stack({kept})[:, 0].sum() == 700 * 701 / 2)
    """
    done = run(tmp_path, program)
    is_wrong = done.stdout == "False\n"
    assert is_wrong == (first > 0)
    assert [one["rule"] for one in done.alarms] == ["stale-snapshot"] * is_wrong
    assert done.report["suspects"] == []
