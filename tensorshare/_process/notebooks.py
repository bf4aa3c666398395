"""Runs a saved notebook from its first cell to its last, as Jupyter's "Run All" would."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Callable
from typing import Any

from .._model.faults import without_own_frames
from . import cells
from .launching import CannotStart, new_main
from .session import Session

_OWN_MAGIC = re.compile(r"\A(\s*)%%explain\b.*")
_OTHER_CELL_MAGIC = re.compile(r"\s*%%(?!(time|timeit|prun|debug)\b)")  # than `cells` tells of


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
        every = [(c.cell_type, c.source, c.get("metadata", {}).get("tags", ())) for c in saved]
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
        count = 0
        for number, (kind, cell, tags) in enumerate(every, start=1):
            if kind != "code" or "skip-execution" in tags or not cell.strip():
                continue
            count += 1
            _number(shell, cell, count)
            cell, where = _OWN_MAGIC.sub(r"\1", cell), f"{label}[cell {number}]"
            if _OTHER_CELL_MAGIC.match(cell):
                session.notice(f"could not see into {where}, which a cell magic ran")
            try:
                cells.run(session, shell, cell, where, shell.ast_node_interactivity)
            except Exception as error:
                if "raises-exception" not in tags:
                    raise
                traceback.print_exception(
                    type(error), error, without_own_frames(error.__traceback__)
                )

    return run_all


def _number(shell: Any, cell: str, count: int) -> None:
    """For `In[2]`, `Out[2]` and `_2`. While a cell runs, later IPythons have counted it already."""
    shell.execution_count += count - shell.displayhook.prompt_count
    shell.history_manager.store_inputs(count, shell.transform_cell(cell), cell)
