"""Runs programs in real processes, with and without the tool."""

import atexit
import contextlib
import functools
import gc
import json
import multiprocessing
import os
import pkgutil
import random
import re
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TIMEOUT = 600  # only against a hang: under Wine, one bisection with torch takes two minutes
SEED = int(os.environ.get("TENSORSHARE_TEST_SEED", "0"))  # for what the sample programs draw
# Modules that would import a library which the program may not use.
NOT_PRELOADED = re.compile(r"__main__|\._api|\._backends\.(arrow|jax|pandas|pillow|tensorflow)")
unix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="needs fork, Unix signals, links or sh"
)
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
needs_a_gpu = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a CUDA device")
SAME_HAZARD = {"write-through", "stale-snapshot"}  # one hazard, seen from its two ends
SIGHUP = getattr(signal, "SIGHUP", None)


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str
    report: dict | None = None

    @property
    def rules(self):
        return [finding["rule"] for finding in self.report["findings"]]

    @property
    def alarms(self):
        return [finding for finding in self.report["findings"] if finding["severity"] != "hint"]

    def rows(self, expression):
        return [row for row in self.report["conversions"] if row["expression"] == expression]


def python(folder, *arguments, stdin="", **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        env={**os.environ, **environment},
    )
    return Run(done.returncode, done.stdout, done.stderr)


def _default_signals():
    """A shell that starts the tests in the background, or nohup, leaves these ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def started(folder, *arguments):
    """A running Python, which is killed at the end of the block whatever happened in it."""
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=folder, text=True, preexec_fn=_default_signals, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def tool(folder, *arguments, **options):
    return python(folder, "-m", "tensorshare", *arguments, **options)


def write(folder, text, name="program.py"):
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def _with_report(folder, run, name="report.json"):
    run.report = json.loads(Path(folder, name).read_text())
    assert run.report["internal_errors"] == []
    return run


def explain(folder, text, *options):
    write(folder, text)
    return _with_report(
        folder, tool(folder, "explain", "--output", "report.json", *options, "program.py")
    )


def unchanged(folder, text, *options):
    """The observed run, once it has proved the same as a plain one."""
    observed, plain = explain(folder, text, *options), python(folder, "program.py")
    assert (observed.stdout, observed.code) == (plain.stdout, plain.code), observed.stderr
    marker = "Traceback (most recent call last):"
    assert observed.stderr.partition(marker)[2] == plain.stderr.partition(marker)[2]
    return observed


@functools.cache
def _fork_server():
    """It spends the seconds to import torch and the tool once, for all the runs of this process."""
    own = (
        module.name for module in pkgutil.walk_packages([str(ROOT / "tensorshare")], "tensorshare.")
    )
    libraries = ["torch", "torch._dynamo", "numpy", "numpy.random", "pytest", "tabulate"]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*libraries, *filterfalse(NOT_PRELOADED.search, own)])
    return context


def _run_in_a_fork(command, output, timeout, grace):
    """For `bisect`, in place of a new interpreter that would import torch for each trial."""
    child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.orig_argv[:] = command
    sys.argv[:] = ["-c", *command[3:]]
    try:
        sys.modules["tensorshare._process.following"].main()
    except SystemExit as leaving:
        sys.stdout.flush()
        os._exit(leaving.code)
    finally:
        os._exit(1)  # it must never return into the search


def _forked_main(folder, stdout, stderr, action, arguments):
    gc.freeze()  # a collection would walk, and so copy, all that the server has loaded
    atexit._clear()  # and these would take torch apart
    os.chdir(folder)
    os.dup2(os.open(stdout, os.O_WRONLY), 1)
    os.dup2(os.open(stderr, os.O_WRONLY), 2)
    sys.path.insert(0, str(folder))
    random.seed(SEED)
    sys.modules["numpy"].random.seed(SEED)
    if "torch" in sys.modules:  # the core tests also run without it
        sys.modules["torch"].manual_seed(SEED)
    action(*arguments)


def _run_the_tool(*arguments):
    sys.modules["tensorshare._bisect.trials"].run_and_clear_up = _run_in_a_fork
    sys.argv = ["tensorshare", *arguments]
    runpy.run_module("tensorshare", run_name="__main__")


def tool_quickly(folder, *arguments):
    """As `tool`, in a fork of a process that has torch loaded."""
    if sys.platform == "win32":
        return tool(folder, *arguments)
    return in_a_fork(folder, _run_the_tool, *arguments)


def in_a_fork(folder, action, *arguments):
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        given = folder, out.name, err.name, action, arguments
        child = _fork_server().Process(target=_forked_main, args=given)
        child.start()
        child.join(TIMEOUT)
        child.kill()
        return Run(child.exitcode, out.read(), err.read())


def _run_plainly():
    runpy.run_path("program.py", run_name="__main__")


def python_quickly(folder, text):
    """With no tool."""
    write(folder, text)
    if sys.platform == "win32":
        return python(folder, "program.py")
    return in_a_fork(folder, _run_plainly)


def _run_the_tool_after(prepare, *arguments):
    prepare()
    _run_the_tool(*arguments)


def explain_after(prepare, folder, text):
    """As `explain_quickly`, with a function that is first called in the program's process."""
    write(folder, text)
    arguments = "explain", "--output", "report.json", "program.py"
    return _with_report(folder, in_a_fork(folder, _run_the_tool_after, prepare, *arguments))


def explain_quickly(folder, text, *options):
    write(folder, text)
    run = tool_quickly(folder, "explain", "--output", "report.json", *options, "program.py")
    return _with_report(folder, run)


def audit_quickly(folder, text, *options, output="report.json"):
    write(folder, text)
    run = tool_quickly(folder, "audit", "--output", output, *options, "program.py")
    return _with_report(folder, run, output)


def marked_lines(text):
    return {n for n, line in enumerate(text.split("\n"), start=1) if line.endswith("# <-")}


def shows_harm(run):
    return run.code != 0 or "symptom: True" in run.stdout


def halves(path):
    """The bug and the innocent twin of a file in tests/programs."""
    head, bug, twin = re.split(r"^# --- .* ---\n", path.read_text(), flags=re.M)
    return head + bug, head + twin


def with_edits(text, edits):
    lines = text.split("\n")
    starts = [sum(len(line) + 1 for line in lines[:number]) for number in range(len(lines))]
    for edit in sorted(edits, key=lambda edit: (edit["line"], edit["column"]), reverse=True):
        start = starts[edit["line"] - 1] + edit["column"]
        end = starts[edit["end_line"] - 1] + edit["end_column"]
        text = text[:start] + edit["text"] + text[end:]
    return text
