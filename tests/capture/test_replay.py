"""Random forks, writes and reads that the analysis does not inspect, beside the same program
with a copy at every fork."""

import copy
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from forking import KEEPS, PARTS, VALUES
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from recording import recording

from tensorshare._analysis.context.sampling import LATER_TEST

WRITES = ["{0}[{1}] += {2}", "{0} += {2}"]
# The forks share in one step of the loop, and copy in all the others.
LOOP = """
def passed_through(x): return x
def story(rare):
    holder = SimpleNamespace()
    first = library.zeros(16, dtype=library.float64)
{}
    seen.append({}.tolist())
for step in range(120):
    story(step == {})
"""

choices = st.integers(0, 1 << 10)
forks = st.tuples(st.just("fork"), choices, st.sampled_from(KEEPS), st.sampled_from(VALUES))
writes = st.tuples(st.just("write"), choices, st.sampled_from(WRITES), st.sampled_from(PARTS))


def program(actions, reader, step):
    references = ["first"]
    lines = []
    for number, (kind, choice, form, detail) in enumerate(actions):
        old = references[choice % len(references)]
        if kind == "fork":
            value = detail.format(old)
            value = f"({value} if rare else own({value}))"
            lines.append(form[0].format(new=f"r{number}", value=value))
            references.append(form[1].format(new=f"r{number}"))
        else:
            lines.append(form.format(old, detail, 2.0**number))  # no two sums are equal
    body = textwrap.indent("\n".join(lines), "    ")
    return LOOP.format(body, references[reader % len(references)], step)


class Tagged(torch.Tensor):
    def stride(self, *_):
        raise AssertionError("the tool ran a method of the program's")


@pytest.mark.parametrize("copy", ["", ".clone()"], ids=["bug", "twin"])
@pytest.mark.parametrize(
    ("cls", "write"),
    [(torch.Tensor, "torch._foreach_sub_([x], [x.mean()])"), (Tagged, "x -= x.mean()")],
)
def test_a_rare_write_to_a_list_or_a_subclass_of_tensors_is_seen(cls, write, copy):
    data = torch.arange(4.0).as_subclass(cls)
    text = f"""
        def spread(x):
            {write}
            return x * x
        for step in range(3000):
            spread(data{copy} if step == 2345 else data + 0)
        total = data * 2
    """
    with recording(torch=torch, data=data) as recorded:
        recorded.run(text)
        rules = [finding["rule"] for finding in recorded.findings]
    assert rules == ([] if data.sum() == 6 else ["write-through"])
    assert bool(rules) != bool(copy)


@pytest.mark.parametrize("library", [np, torch], ids=["numpy", "torch"])
@settings(max_examples=100, phases=[Phase.generate])
@given(forks, st.lists(forks | writes, max_size=5), writes, choices, st.integers(60, 110))
def test_the_rare_step_differs_exactly_when_there_is_a_divergence(
    library, fork, actions, write, reader, step
):
    seen = []
    names = {"own": copy.deepcopy, "SimpleNamespace": SimpleNamespace, "np": np, "torch": torch}
    text = program([fork, *actions, write], reader, step)
    with recording(seen=seen, library=library, **names) as recorded:
        recorded.run(text)
        last_line = text.split("\n").index("for step in range(120):")
        divergences = recorded.divergences
    # A reader meets each write once, and its own update may have been that read.
    if seen[step] != seen[0]:
        assert divergences, text
    else:
        assert not any(one.read.site.line == last_line for one in divergences), text


def test_a_buffer_that_was_stored_unseen_has_none_of_an_earlier_ones_history():
    """The library hands out one object twice, which is how an allocator's reuse looks."""
    compiled = {"pool": [bytearray(8), bytearray(8)]}
    exec(
        "def counted(number): return pool[number]\n"
        "def raised(counts): counts[0] += 1; return memoryview(counts)\n"
        "def total(counts): return sum(counts)",
        compiled,
    )
    with recording(**compiled) as recorded:
        recorded.start_round(LATER_TEST)
        recorded.run("""
            class Node: pass
            def fill(node, number):
                node.counts = counted(number)
            first, second = Node(), Node()
            for _ in range(50):
                fill(first, 0)
            fill(first, 1)
            more = raised(first.counts)
            total(more)
            del more
            fill(second, 1)
            total(second.counts)
        """)
        assert [one for one in recorded.divergences if not one.read.is_guess] == []


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize("taken", ["weights", "weights + 0"])
def test_hot_arithmetic_has_no_probes_and_still_meets_a_rare_write(library, taken):
    with recording(weights=library.ones((4, 4))) as recorded:
        began = recorded.state.capture.clock
        recorded.run(f"""
            def scaled(x):
                x *= 2
                return x + 1
            total = 0.0
            for i in range(20_000):
                j = i % 4
                total = total + weights[j - 1, j] * weights[j, j - 1] - weights[j, j]
                if i == 19_990:
                    scaled({taken})
        """)
        is_changed = bool(recorded.names["total"] > 0)
        assert is_changed == (taken == "weights")
        assert [one["rule"] for one in recorded.findings] == ["write-through"] * is_changed
        assert recorded.state.capture.clock - began < 20_000 * 3
