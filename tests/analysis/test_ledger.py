"""The ledger against the gradients themselves.

Each backward pass adds to an element of its own, so a gradient shows which passes are in it.
"""

import random

import pytest
import torch
from recording import recording

PASSES = 96
HEAD = f"""
import torch
weights = [torch.zeros({PASSES}, requires_grad=True) for _ in range(2)]
optimizers = [torch.optim.SGD([weight], lr=0.1) for weight in weights]
def backward(number, reached):
    sum(weights[one][number] for one in reached).backward()
def step(one):
    note(one, weights[one])
    optimizers[one].step()
def step_after(one, *closure):
    optimizers[one].step(lambda: [*(part() for part in closure), note(one, weights[one])])
"""
CLEARINGS = [
    "optimizers[{0}].zero_grad()",
    "optimizers[{0}].zero_grad(set_to_none=False)",
    "weights[{0}].grad is None or weights[{0}].grad.data.zero_()",
    "weights[{0}].grad = torch.zeros({1})",
]


class Truth:
    def __init__(self):
        self._used = [set(), set()]
        self.stale = set()  # the optimizers that have stepped twice with one pass

    def note(self, one, weight):
        inside = set() if weight.grad is None else set(weight.grad.nonzero().flatten().tolist())
        if inside & self._used[one]:
            self.stale.add(one)
        self._used[one] |= inside


def statements(rng):
    """Mostly right, with a clearing left out now and then."""
    forgets = rng.choice([0, 0.05, 0.5])
    clearing = rng.choice(CLEARINGS)
    accumulates = rng.choice([1, 1, 3])
    for number in range(PASSES):
        one = number // accumulates % 2 if rng.random() < 0.9 else 0
        yield f"backward({number}, {rng.choice([[one], [one], [0, 1]])})"
        if number % accumulates == 0:
            yield f"step({one})"
            if rng.random() >= forgets:
                yield clearing.format(one, PASSES)


def closures(rng):
    """Each clears and runs backward, unless it leaves out one or both."""
    forgets, skips = rng.choice([0, 0, 0.05]), rng.choice([0, 0.3])
    # Where only the bytes show a clearing, they are read at a sample of the steps.
    clearing = rng.choice(CLEARINGS[:2] if forgets else CLEARINGS[:3])
    for number in range(PASSES):
        one = rng.randrange(2)
        parts = [clearing.format(one)] * (rng.random() >= forgets)
        parts += [f"backward({number}, [{one}])"] * (rng.random() >= skips)
        yield f"step_after({one}, {', '.join(f'lambda: {part}' for part in parts)})"


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("loop", [statements, closures])
def test_a_gradient_is_called_used_again_exactly_if_it_was(loop, seed):
    truth = Truth()
    with recording(note=truth.note) as run:
        run.run(HEAD + "\n".join(loop(random.Random(seed))))
        ledger = run.state.ledger()
        again = [carry for carry in ledger.carries.values() if carry.is_own]
        assert {ledger.optimizers.index(carry.use.optimizer) for carry in again} == truth.stale


LOOP = """
    import torch
    weight = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.1)
    for number in range(3000):
        if number not in forgotten:
            optimizer.zero_grad(set_to_none=to_none)
        weight.sum().backward()
        largest[0] = max(largest[0], weight.grad[0].item())
        optimizer.step()
"""


@pytest.mark.parametrize(
    ("forgotten", "to_none"),
    [
        ((), True),
        ((1234, 2345), True),
        ((2990, 2991), True),
        ((), False),
        (range(100, 3000, 100), False),
    ],
)
def test_a_few_steps_among_thousands_are_enough(forgotten, to_none):
    largest = [0]
    with recording(forgotten=forgotten, to_none=to_none, largest=largest) as run:
        run.run(LOOP)
        rules = [finding["rule"] for finding in run.findings]
    assert (largest[0] > 1) == bool(forgotten)
    assert rules == ["stale-gradient"] * bool(forgotten)


def test_the_ledger_keeps_nothing_alive_and_takes_no_weak_reference_to_a_tensor():
    program = """
        import gc, torch, weakref
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(12):
            model(torch.ones(2)).sum().backward()
            optimizer.step()
        torch.utils.swap_tensors(model.weight, torch.nn.Parameter(torch.zeros(1, 2)))
        watched = [weakref.ref(one) for one in (model, optimizer, model.bias, model.bias.grad)]
        gc.disable()
        del model, optimizer
        alive = [reference() is not None for reference in watched]
        gc.enable()
    """
    torch.optim.SGD([torch.zeros(1)])  # the first one leaves its frames in a cycle
    with recording() as run:
        run.run(program)
        assert run.names["alive"] == [False] * 4


def test_a_step_that_raises_leaves_the_later_ones_countable():
    program = """
        import contextlib, torch
        weight = torch.zeros(2, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.1)
        with contextlib.suppress(ZeroDivisionError):
            optimizer.step(lambda: 1 / 0)
        for _ in range(4):
            weight.sum().backward()
            optimizer.step()
    """
    with recording() as run:
        run.run(program)
        assert [finding["rule"] for finding in run.findings] == ["stale-gradient"]
