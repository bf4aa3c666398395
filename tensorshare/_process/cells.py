"""Runs IPython cells observed, live or from a saved notebook."""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
import os
import re
import sys
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any

from .._instrument.nodes import at
from .._instrument.units import Recipe
from .._model.faults import without_own_frames
from .._model.source import Source, span_of
from .launching import CannotStart, new_main
from .session import Session

_FUTURE_FLAGS = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
_OWN_MAGIC = re.compile(r"\A(\s*)%%explain\b.*")


def _with_display(tree: ast.Module, source: Source, interactivity: str) -> ast.Module:
    """So that one code object also displays the cell's last expression, as IPython would."""
    shown = {"none": [], "all": tree.body}.get(interactivity, tree.body[-1:])
    for statement in shown:
        if isinstance(statement, ast.Expr) and not _ends_in_a_semicolon(source, statement):
            hook = ast.parse("__import__('sys').displayhook", mode="eval").body
            for node in ast.walk(hook):
                at(node, statement)
            statement.value = at(ast.Call(hook, [statement.value], []), statement)
    return tree


def _ends_in_a_semicolon(source: Source, last: ast.stmt) -> bool:
    line, column = span_of(last)[2:]
    return source.segment((line, column, line, sys.maxsize)).lstrip().startswith(";")


def _compiled(session: Session, shell: Any, source: Source, interactivity: str) -> CodeType:
    def prepare(tree: ast.Module, source: Source) -> ast.Module:
        return _with_display(shell.transform_ast(tree), source, interactivity)

    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | shell.compile.flags & _FUTURE_FLAGS
    code = compile(prepare(source.parse(), source), source.filename, "exec", flags, True)
    shell.compile.flags |= code.co_flags & _FUTURE_FLAGS  # as the shell does, for later cells
    return session.observed(source, Recipe(prepare=prepare, flags=flags)) or code


async def run_parsed(
    session: Session, shell: Any, filename: str, label: str, interactivity: str, result: Any
) -> bool:
    """A cell that the live shell is about to run. True if it raised, which the shell has shown."""
    source = Source(filename, "".join(linecache.getlines(filename)), label)
    try:
        code = _compiled(session, shell, source, interactivity)
    except SyntaxError as error:  # one that only the compiler finds, such as a stray `return`
        if result is not None:
            result.error_before_exec = error
        shell.showsyntaxerror()
        return True
    return await shell.run_code(code, result, async_=bool(code.co_flags & inspect.CO_COROUTINE))


def run(session: Session, shell: Any, cell: str, label: str, *, lines_above: int = 0) -> None:
    __tracebackhide__ = True
    # The shell drops blank lines at the top, and the user counts them.
    blank = len(cell) - len(cell.lstrip())
    text = "\n" * (lines_above + cell[:blank].count("\n")) + shell.transform_cell(cell)
    filename = f"<{label}>"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    code = _compiled(session, shell, Source(filename, text, label), "last_expr")
    with shell.builtin_trap, shell.display_trap:
        outcome = eval(code, shell.user_global_ns, shell.user_ns)
        if code.co_flags & inspect.CO_COROUTINE:
            shell.loop_runner(outcome)


def notebook(session: Session, name: str, arguments: list[str]) -> Callable[[], object]:
    try:
        import nbformat
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
    except ImportError as error:
        needs = "pip install ipython nbformat"
        raise CannotStart(f"a notebook needs {error.name}: {needs}") from None
    try:
        with open(name, encoding="utf-8-sig") as file:
            saved = nbformat.read(file, as_version=4).cells
        cells = [(c.cell_type, c.source, c.get("metadata", {}).get("tags", ())) for c in saved]
    except Exception as error:
        cause = str(error).partition("\n")[0][:80]
        raise CannotStart(f"{name} is not a notebook: {cause}") from None
    label, folder = session.scope.label(name), os.path.dirname(os.path.abspath(name))
    main = new_main(folder, [name, *arguments], [name, *arguments])
    settings = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(user_module=main, config=settings)
    shell.enable_gui = lambda gui=None: None  # for %matplotlib: there is no window

    def run_all() -> None:
        os.chdir(folder)  # as Jupyter does
        for number, (kind, cell, tags) in enumerate(cells, start=1):
            if kind != "code" or "skip-execution" in tags:
                continue
            cell, where = _OWN_MAGIC.sub(r"\1", cell), f"{label}[cell {number}]"
            if cell.lstrip().startswith("%%"):
                session.notice(f"could not see into {where}, which a cell magic ran")
            try:
                run(session, shell, cell, where)
            except Exception as error:
                if "raises-exception" not in tags:
                    raise
                traceback.print_exception(
                    type(error), error, without_own_frames(error.__traceback__)
                )

    return run_all
