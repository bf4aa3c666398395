"""Runs one IPython cell observed, live or from a saved notebook."""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
import re
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from .._instrument.units import Recipe
from .._model.source import CELLS, Source
from .displaying import with_display
from .session import Session

_FUTURE_FLAGS = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
# The shell has turned each magic into a call by the time that a cell comes here.
_TIMED = re.compile(r"\s*get_ipython\(\)\.run_cell_magic\('time', (.*)\)\s*")
_RUNS_CODE = re.compile(r"get_ipython\(\)\.run_(line|cell)_magic\('(time|timeit|prun|debug|run)'")


def unseen_in(text: str, label: str) -> list[str]:
    """A notice for each magic in a cell that compiles the user's code by itself."""
    magics = [] if _TIMED.fullmatch(text) else _RUNS_CODE.findall(text)
    spelt = dict.fromkeys("%" * (2 if kind == "cell" else 1) + name for kind, name in magics)
    return [f"could not see the statements that {magic} ran in {label}" for magic in spelt]


def _compiled(session: Session, shell: Any, source: Source, interactivity: str) -> CodeType:
    def prepare(tree: ast.Module, source: Source) -> ast.Module:
        return with_display(shell.transform_ast(tree), interactivity)

    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | shell.compile.flags & _FUTURE_FLAGS
    code = compile(prepare(source.parse(), source), source.filename, "exec", flags, True)
    shell.compile.flags |= code.co_flags & _FUTURE_FLAGS  # as the shell does, for later cells
    if not session.settings.observes:
        return code
    source.namespace = CELLS
    for notice in unseen_in(source.text, source.label):
        session.notice(notice)
    return session.observed(source, Recipe(prepare=prepare, flags=flags)) or code


async def run_parsed(
    session: Session, shell: Any, filename: str, label: str, interactivity: str, result: Any
) -> bool:
    """A cell that the live shell is about to run. True if it raised, which the shell has shown."""
    source = Source(filename, "".join(linecache.getlines(filename)), label)
    if _TIMED.fullmatch(source.text):
        timed = _calling(lambda: _run_timed(session, shell, source.text, label, interactivity))
        return await shell.run_code(timed.replace(co_filename=filename), result)
    try:
        code = _compiled(session, shell, source, interactivity)
    except SyntaxError as error:  # one that only the compiler finds, such as a stray `return`
        if result is not None:
            result.error_before_exec = error
        shell.showsyntaxerror()
        return True
    return await shell.run_code(code, result, async_=bool(code.co_flags & inspect.CO_COROUTINE))


def _calling(function: Callable[[], object]) -> CodeType:
    """The shell runs only code objects, and this one needs no name in the user's namespace."""
    code = compile("'function'.__call__()", "", "exec")
    constants = (function if constant == "function" else constant for constant in code.co_consts)
    return code.replace(co_consts=tuple(constants))


def run(
    session: Session,
    shell: Any,
    cell: str,
    label: str,
    interactivity: str,
    *,
    lines_above: int = 0,
) -> None:
    """A cell as the user typed it."""
    __tracebackhide__ = True
    # The shell drops blank lines at the top, and the user counts them.
    blank = len(cell) - len(cell.lstrip())
    text = "\n" * (lines_above + cell[:blank].count("\n")) + shell.transform_cell(cell)
    with shell.builtin_trap, shell.display_trap:
        if _TIMED.fullmatch(text):
            _run_timed(session, shell, text, label, interactivity)
            return
        text = session.text_of_cell(label, text)
        filename = f"<{label}>"
        linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
        source = Source(filename, text, label)
        code = _compiled(session, shell, source, "none" if _is_silenced(source) else interactivity)
        outcome = eval(code, shell.user_global_ns, shell.user_ns)
        if code.co_flags & inspect.CO_COROUTINE:
            shell.loop_runner(outcome)


def _is_silenced(source: Source) -> bool:
    """By a semicolon at its end."""
    last = source.parse().body[-1:]
    ends = ((one.end_lineno or 0, one.end_col_offset or 0) for one in last)
    return any(source.segment((*end, end[0], sys.maxsize)).lstrip().startswith(";") for end in ends)


def _run_timed(session: Session, shell: Any, text: str, label: str, interactivity: str) -> None:
    """`%%time` would compile the body out of sight, so it is given a call of ours to time."""
    __tracebackhide__ = True
    timed = _TIMED.fullmatch(text)
    assert timed is not None
    options, body = ast.literal_eval(timed[1])
    lines_above = 1 + len(text) - len(text.lstrip("\n"))

    def run_body() -> object:
        """Its last value is displayed after the times."""
        __tracebackhide__ = True
        values: list[object] = [None]
        trap = shell.display_trap
        hook, sys.displayhook = sys.displayhook, values.append
        trap_hook, trap.hook = trap.hook, sys.displayhook
        try:
            run(session, shell, body, label, "last_expr", lines_above=lines_above)
        finally:
            sys.displayhook, trap.hook = hook, trap_hook
        return values.pop()

    value = shell.find_cell_magic("time")(options, "run_body()", local_ns={"run_body": run_body})
    if interactivity != "none":
        sys.displayhook(value)
