"""Random forks, writes and reads, beside a model in which every fork copies."""

import copy
from types import SimpleNamespace

import numpy as np
import torch
from forking import KEEPS, PARTS, VALUES
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, rule
from recording import Recording

WRITES = ["{0}[{1}] = {2}", "{0}[{1}] += {2}", "{0} += {2}"]


class Program(RuleBasedStateMachine):
    references = Bundle("references")

    def __init__(self):
        super().__init__()
        shared = {"np": np, "torch": torch, "own": copy.deepcopy, "assert_read": self._read}
        self.real = Recording(holder=SimpleNamespace(), **shared)
        self.model = {"holder": SimpleNamespace(), **shared}
        self.count = 0
        self._both("def passed_through(x): return x")

    def _read(self, array):
        self.values.append(array.tolist())

    _read.__name__ = "assert_read"  # an assertion is checked against the whole log

    def _both(self, text, model_text=None):
        exec(model_text or text, self.model)
        return self.real.run(text)

    @initialize(target=references, library=st.sampled_from(["np", "torch"]))
    def first(self, library):
        self._both(f"first = {library}.zeros(16, dtype={library}.float64)")
        return "first"

    @rule(
        target=references,
        old=references,
        keep=st.sampled_from(KEEPS),
        value=st.sampled_from(VALUES),
    )
    def fork(self, old, keep, value):
        self.count += 1
        new, value = f"r{self.count}", value.format(old)
        self._both(
            keep[0].format(new=new, value=value), keep[0].format(new=new, value=f"own({value})")
        )
        return keep[1].format(new=new)

    @rule(target_=references, write=st.sampled_from(WRITES), part=st.sampled_from(PARTS))
    def write(self, target_, write, part):
        self.count += 1
        self._both(write.format(target_, part, 2.0**self.count))  # no two sums are equal

    @rule(reference=references, part=st.sampled_from(PARTS))
    def read(self, reference, part):
        self.values = []
        source = self._both(f"assert_read({reference}[{part}])")
        in_the_model, in_fact = self.values
        diverged = any(one.read.site.source is source for one in self.real.divergences)
        assert diverged == (in_the_model != in_fact)

    def teardown(self):
        self.real.close()


TestAReadDiffersExactlyWhenThereIsADivergence = Program.TestCase
TestAReadDiffersExactlyWhenThereIsADivergence.settings = settings(
    max_examples=150, stateful_step_count=24
)
