"""A sample program gets the same verdict late in a loop, in a late test, at any size and with any
cache. Each program meets one of these in turn, and with ALL_SPELLINGS=1 every one."""

import contextlib
import io
import json
import os
import random
import re
import sys

import pytest
from running import ROOT, SEED, in_a_fork, unix_only

PROGRAMS = sorted((ROOT / "tests/programs").glob("*-*/*.py"))
SHARING_RULES = ("write-through", "stale-snapshot")
# Their rules, or their library's arrays, rest on the sample of executions that are inspected.
SAMPLED_ALWAYS = ("series_over_array", "optimizer_state", "gradient_kept_and_cleared")
SAMPLED = {
    "as_a_late_test": ("label_as_size", "late_preview", *SAMPLED_ALWAYS),
    "late_in_a_loop": SAMPLED_ALWAYS,
}
EARLIER = 300  # passes, or tests


class Stage:
    """One observed process, in which parts of a file are run with fresh globals."""

    def __init__(self, path, folder):
        from tensorshare._process.session import Session

        self.session = Session.running()
        self.session.observer.prepare()
        self.path, self.folder = path, folder
        self.head, self.bug, self.twin = re.split(r"^# --- .* ---\n", path.read_text(), flags=re.M)
        self.session.on_urgent = lambda _: self.tell()  # the program may not live on
        self.units = []

    def compiled(self, text, name):
        from tensorshare._instrument.units import WHOLE

        file = self.folder / f"{name}.py"
        file.write_text(text)
        code = self.session.observed_file("__main__", str(file), WHOLE)
        self.units.append(self.session.units[str(file)])
        return code

    def run(self, code):
        for seed in (random.seed, sys.modules["numpy"].random.seed):
            seed(SEED)
        sys.modules["torch"].manual_seed(SEED)
        sys.modules["torch"].set_grad_enabled(True)
        main = sys.modules["__main__"] = type(sys)("__main__")
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                exec(code, vars(main))
        except Exception as error:
            self.session.observer.crashed(error)

    def age(self):
        """Count executions of every statement that has run, and schedule them as real ones."""
        for gate in (gate for unit in self.units for gate in list(unit.built)):
            for _ in range(EARLIER):
                if gate.tap.count():
                    self.session.observer.sampler.begin(gate)

    def forget_what_was_seen(self):
        """As if the earlier runs had had arrays of their own, and done no harm."""
        observer = self.session.observer
        self.session._new_rules(observer.inspector)
        observer.capture.log.start_round(True)
        observer.capture.log.alert_until = 0

    def tell(self):
        found = self.session.findings(measure=True)
        verdict = sorted((one["rule"], one["severity"]) for one in found)
        (self.folder / "verdict.json").write_text(json.dumps(verdict))
        assert not self.session.observer.faults.errors


def alone(stage):
    stage.run(stage.compiled(stage.head + stage.bug, "program"))


def after_earlier_runs(stage, is_a_test):
    """For the rules on sharing every statement has run before, so none is inspected unasked. The
    other rules rest on inspections, so for them the earlier runs are those of the innocent twin."""
    from tensorshare._analysis.context.sampling import LATER_TEST

    bug = stage.compiled(stage.head + stage.bug, "program")
    is_about_sharing = stage.path.parent.name in SHARING_RULES
    earlier = bug if is_about_sharing else stage.compiled(stage.head + stage.twin, "twin")
    stage.run(earlier)
    stage.age()
    if is_a_test:
        stage.session.start_round(LATER_TEST)
    stage.forget_what_was_seen()
    stage.run(bug)


def late_in_a_loop(stage):
    after_earlier_runs(stage, False)


def as_a_late_test(stage):
    after_earlier_runs(stage, True)


def at_a_larger_size(stage):
    """With the tool's limits a 256th of what they are, its arrays count as that much larger."""
    from tensorshare._analysis.shadow import log
    from tensorshare._backends import contents

    contents.WHOLE_BYTES //= 256
    contents.DIGEST_PIECE_BYTES = 2
    log.MAX_MASK_BYTES //= 256
    alone(stage)


def verdict_in_this_process(setting, path, folder):
    from tensorshare._instrument import cache

    cache.HOME = str(folder / "cache")
    stage = Stage(path, folder)
    setting(stage)
    stage.tell()


def verdict(setting, path, folder):
    (folder / "verdict.json").unlink(missing_ok=True)
    run = in_a_fork(folder, verdict_in_this_process, setting, path, folder)
    assert run.code <= 0, run.stderr
    return json.loads((folder / "verdict.json").read_text())


def cases():
    settings = [late_in_a_loop, as_a_late_test, at_a_larger_size, alone]
    for number, path in enumerate(PROGRAMS):
        for setting in settings if os.environ.get("ALL_SPELLINGS") else [settings[number % 4]]:
            is_sampled = path.stem in SAMPLED.get(setting.__name__, ())
            marks = [pytest.mark.xfail(reason="rests on the sample", strict=True)] * is_sampled
            name = f"{path.parent.name}/{path.stem}-{setting.__name__}"
            yield pytest.param(path, setting, id=name, marks=marks)


@unix_only
@pytest.mark.parametrize(("path", "setting"), list(cases()))
def test_the_verdict_is_that_of_a_first_run_with_a_cold_cache(path, setting, tmp_path):
    first = verdict(alone, path, tmp_path)
    assert len(first) == 1 and any((tmp_path / "cache").iterdir())
    assert verdict(setting, path, tmp_path) == first
