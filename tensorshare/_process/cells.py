"""Runs IPython cells observed, live or from a saved notebook."""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from .._instrument.nodes import at
from .._instrument.units import Recipe
from .._model.source import Source, span_of
from .launching import CannotStart, new_main
from .session import Session

_FUTURE_FLAGS = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
_OWN_MAGIC = re.compile(r"\A(\s*)%%explain\b.*")


def _with_display(tree: ast.Module, source: Source) -> ast.Module:
    """So that one code object also displays the cell's last expression, as IPython would."""
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr) and not _ends_in_a_semicolon(source, last):
        hook = ast.parse("__import__('sys').displayhook", mode="eval").body
        for node in ast.walk(hook):
            at(node, last)
        last.value = at(ast.Call(hook, [last.value], []), last)
    return tree


def _ends_in_a_semicolon(source: Source, last: ast.stmt) -> bool:
    line, column = span_of(last)[2:]
    return source.segment((line, column, line, sys.maxsize)).lstrip().startswith(";")


def run(session: Session, shell: Any, cell: str, label: str, *, lines_above: int = 0) -> None:
    __tracebackhide__ = True
    # The shell drops blank lines at the top, and the user counts them.
    blank = len(cell) - len(cell.lstrip())
    text = "\n" * (lines_above + cell[:blank].count("\n")) + shell.transform_cell(cell)
    filename = f"<{label}>"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    source = Source(filename, text, label)
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | shell.compile.flags & _FUTURE_FLAGS
    code = compile(
        _with_display(source.parse(), source), filename, "exec", flags, dont_inherit=True
    )
    shell.compile.flags |= code.co_flags & _FUTURE_FLAGS  # as the shell does, for later cells
    code = session.observed(source, Recipe(prepare=_with_display, flags=flags)) or code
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
            cells = [(c.cell_type, c.source) for c in nbformat.read(file, as_version=4).cells]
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
        for number, (kind, cell) in enumerate(cells, start=1):
            if kind == "code":
                cell, where = _OWN_MAGIC.sub(r"\1", cell), f"{label}[cell {number}]"
                if cell.lstrip().startswith("%%"):
                    session.notice(f"could not see into {where}, which a cell magic ran")
                run(session, shell, cell, where)

    return run_all
