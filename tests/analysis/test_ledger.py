"""The ledger against the gradients themselves.

Each backward pass adds to an element of its own, so a gradient shows which passes are in it.
"""

import random

import pytest
import torch
from recording import recording

from tensorshare._analysis.training import routine
from tensorshare._backends import contents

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


def settled(rng):
    """The passes of a loop that is right, but for a few late slips.

    Each gives the optimizer whose turn it is, whether that clears, and the weights that it reaches.
    """
    optimizers = rng.choice([1, 2])
    is_adversarial = optimizers == 2 and rng.random() < 0.3
    slips = rng.sample(range(PASSES // 2, PASSES), rng.choice([0, 1, 3]))
    for number in range(PASSES):
        one = number % optimizers
        slip = rng.choice(["forgets", "skips", "strays"]) if number in slips else None
        reached = [0, 1] if slip == "strays" or (is_adversarial and one) else [one]
        yield one, slip != "forgets", [] if slip == "skips" else reached


SETTLED = """
def cycle(one, number, clears, reached):
    if clears and {clears_first}:
        optimizers[one].zero_grad(set_to_none={to_none})
    if reached and one:  # each optimizer has a line of its own
        sum(weights[other][number] for other in reached).backward()
    elif reached:
        sum(weights[other][number] for other in reached).backward()
    note(one, weights[one])
for number, (one, clears, reached) in enumerate(passes):
    if {has_closure}:
        optimizers[one].step(lambda: cycle(one, number, clears, reached))
    else:
        cycle(one, number, clears, reached)
        optimizers[one].step()
    if clears and not {clears_first}:
        optimizers[one].zero_grad(set_to_none={to_none})
"""
LOOPS = [
    {"clears_first": first, "has_closure": closure}
    for first in (False, True)
    for closure in (False, True)
]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_that_has_settled_hides_no_slip(loop, seed, monkeypatch):
    """Its steps are only checked, and must come to what entering each in full comes to."""
    program = HEAD + SETTLED.format(**loop, to_none=True)
    passes = list(settled(random.Random(seed)))
    outcomes = []
    for cycles in (routine.CYCLES, PASSES):
        monkeypatch.setattr(routine, "CYCLES", cycles)
        truth = Truth()
        with recording(note=truth.note, passes=passes) as run:
            run.run(program)
            ledger = run.state.ledger()
            carries = [
                (ledger.optimizers.index(carry.use.optimizer), carry.is_own, carry.times)
                for carry in ledger.carries.values()
            ]
        assert {one for one, is_own, _ in carries if is_own} == truth.stale
        outcomes.append(sorted(carries))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize(
    ("slip", "stale"), [((0, False, [0]), {0}), ((0, True, []), set())], ids=["forgets", "skips"]
)
@pytest.mark.parametrize("reached", [[1], [0, 1]], ids=["apart", "adversarial"])
def test_one_slip_among_clearings_in_place(reached, loop, slip, stale, monkeypatch):
    monkeypatch.setattr(routine, "CYCLES", PASSES)  # a routine does not count its first such slip
    passes = [(0, True, [0]), (1, True, reached)] * (PASSES // 2)
    passes[74] = slip
    truth = Truth()
    with recording(note=truth.note, passes=passes) as run:
        run.run(HEAD + SETTLED.format(**loop, to_none=False))
        ledger = run.state.ledger()
        again = [carry for carry in ledger.carries.values() if carry.is_own]
        assert {ledger.optimizers.index(carry.use.optimizer) for carry in again} == stale
    assert truth.stale == stale


@pytest.mark.parametrize("clearing", CLEARINGS[:3])
def test_a_closure_that_only_clears_takes_away_what_another_loss_has_added(clearing):
    program = f"""
for number in range(0, 12, 2):
    step_after(0, lambda: {clearing.format(0)}, lambda: number % 4 or backward(number, [0]))
    step_after(1, lambda: {clearing.format(1)}, lambda: backward(number + 1, [0, 1]))
"""
    truth = Truth()
    with recording(note=truth.note) as run:
        run.run(HEAD + program)
        assert (truth.stale, run.state.ledger().carries) == (set(), {})


@pytest.mark.parametrize("has_closure", [False, True])
def test_a_gradient_that_only_waits_for_its_clearing_is_soon_left_unread(has_closure, monkeypatch):
    reads = []
    monkeypatch.setattr(contents, "is_zero", lambda layout: reads.append(layout) or False)
    adversarial = [(0, True, [0]), (1, True, [0, 1])] * (PASSES // 2)
    with recording(note=Truth().note, passes=adversarial) as run:
        run.run(HEAD + SETTLED.format(clears_first=True, has_closure=has_closure, to_none=True))
    assert 0 < len(reads) < PASSES // 2


def test_a_gradient_may_wait_long_for_a_clearing_that_only_its_bytes_show():
    program = f"""
for number in range(60):
    one = int(number % 20 > 0)
    {CLEARINGS[2].format("one")}
    backward(number, [one])
    step(one)
"""
    truth = Truth()
    with recording(note=truth.note) as run:
        run.run(HEAD + program)
        assert (truth.stale, run.state.ledger().carries) == (set(), {})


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
