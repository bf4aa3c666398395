"""`%load_ext tensorshare`, and the `%%explain` cell magic."""

from __future__ import annotations

from typing import Any

from .._instrument import importing
from .._process import cells
from .._process.session import Session
from .._report import text
from .._report.model import finding_key


def load_ipython_extension(shell: Any) -> None:
    from IPython.core.error import UsageError

    session = Session.running()
    shown: set[Any] = set()
    session.observe_imports()

    def explain(line: str, cell: str) -> None:
        """Run the cell observed, and show its conversions and any new finding.

        --exhaustive inspects every execution, and --all folds no row.
        """
        __tracebackhide__ = True
        options = line.split()
        for option in set(options) - {"--exhaustive", "--all"}:
            raise UsageError(f"%%explain takes --exhaustive and --all, not {option}")
        session.new_tables()
        session.observer.sampler.exhaustive = (
            session.settings.exhaustive or "--exhaustive" in options
        )
        label = f"In[{max(len(shell.history_manager.input_hist_raw) - 1, 1)}]"
        while label in session.sources:
            label += "'"
        try:
            cells.run(session, shell, cell, label, lines_above=1)
        except Exception as error:
            session.observer.crashed(error)
            raise
        finally:
            report = session.report(measure=True)
            report["findings"] = [f for f in report["findings"] if finding_key(f) not in shown]
            shown.update(map(finding_key, report["findings"]))
            session.notices.clear()
            print(text.render(report, every_row="--all" in options), end="")

    shell.register_magic_function(explain, "cell", "explain")


def unload_ipython_extension(shell: Any) -> None:
    shell.magics_manager.magics["cell"].pop("explain", None)
    importing.rewrite_imports(None)
