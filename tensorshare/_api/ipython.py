"""`%load_ext tensorshare`, and the magics `%explain` and `%%explain`."""

from __future__ import annotations

import html
import linecache
from typing import Any

from .._analysis.context.sampling import RUN
from .._instrument import importing
from .._process import cells
from .._process.session import Session
from .._report import text
from .._report.columns import wrapped
from .._report.model import Finding, Report, empty, story_key
from .._rules import registry
from .reloading import follow_autoreload

_CELL_OPTIONS = ("--exhaustive", "--all", "--suspects")
_RETRY = "tensorshare whatif NOTEBOOK.ipynb"
_FRAME = '<iframe sandbox="allow-scripts" style="width:100%;height:40rem;border:0" srcdoc="{}">'


class Notebook:
    """Shows each finding once, under the cell that brought it to light."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._session = Session.running()
        self._shown: set[object] = set()
        self._session.observe_imports()
        follow_autoreload(self._session)

    def explain(self, line: str, cell: str | None = None) -> None:
        """See which arrays share memory, and where that does harm.

        %explain on       observe every later cell, and show new findings under each
        %explain off      stop
        %explain report   show the whole report here
        %%explain         observe this cell, and show its conversions too
                          It takes --exhaustive, --all and --suspects.
        """
        from IPython.core.error import UsageError

        __tracebackhide__ = True
        words = line.split()
        if cell is not None:
            for option in set(words) - set(_CELL_OPTIONS):
                raise UsageError(f"%%explain takes {', '.join(_CELL_OPTIONS)}, and not {option}")
            self._explain_cell(cell, words)
        elif words == ["on"]:
            self._shell.run_ast_nodes = self._run_observed
        elif words == ["off"]:
            self.stop()
        elif words == ["report"]:
            self._show_report()
        else:
            raise UsageError("%explain takes on, off or report")

    def stop(self) -> None:
        vars(self._shell).pop("run_ast_nodes", None)

    def _new_label(self) -> str:
        label = f"In[{max(len(self._shell.history_manager.input_hist_raw) - 1, 1)}]"
        while label in self._session.sources:
            label += "'"
        return label

    def _new(self, findings: list[Finding]) -> list[Finding]:
        fresh = [finding for finding in findings if story_key(finding) not in self._shown]
        self._shown.update(map(story_key, fresh))
        return fresh

    def _explain_cell(self, cell: str, options: list[str]) -> None:
        __tracebackhide__ = True
        session = self._session
        session.new_tables()
        session.observer.sampler.exhaustive |= "--exhaustive" in options
        try:
            interactivity = self._shell.ast_node_interactivity
            cells.run(session, self._shell, cell, self._new_label(), interactivity, lines_above=1)
        except Exception as error:
            session.observer.crashed(error)
            raise
        finally:
            session.observer.sampler.exhaustive = session.settings.exhaustive
            report = session.report(measure=True)
            report["findings"] = self._new(report["findings"])
            if "--suspects" not in options:
                report["suspects"] = self._new(report["suspects"])
            report["retry"] = _RETRY
            session.notices.clear()
            every_row, suspects = "--all" in options, "--suspects" in options
            print(text.render(report, every_row=every_row, suspects=suspects), end="")

    async def _run_observed(
        self,
        nodes: list[Any],
        filename: str,
        interactivity: str = "last_expr",
        compiler: Any = compile,
        result: Any = None,
    ) -> bool:
        """Stands in for the shell's own step that runs a parsed cell. True if the cell raised."""
        shell, session = self._shell, self._session
        source = "".join(linecache.getlines(filename))
        if not nodes or not source or "run_cell_magic('explain'" in source:
            plainly = type(shell).run_ast_nodes
            return await plainly(shell, nodes, filename, interactivity, compiler, result)
        session.observer.sampler.start_round(RUN)
        has_raised = await cells.run_parsed(
            session, shell, filename, self._new_label(), interactivity, result
        )
        error = getattr(result, "error_in_exec", None)
        if isinstance(error, Exception):
            session.observer.crashed(error)
        for finding in self._new(session.findings(measure=False)):
            print(text.story(finding))
        if suspects := self._new(session.suspects()):
            report: Report = {**empty(), "suspects": suspects, "retry": _RETRY}
            print(text.leading_suspects(report, "%explain report"))
        for notice in [notice for notice in session.notices if notice not in self._shown]:
            self._shown.add(notice)
            print(wrapped("tensorshare: ", notice))
        return has_raised

    def _show_report(self) -> None:
        from IPython.display import display

        from .._report.html import render

        page = render(self._session.report(measure=True), registry.texts())
        # Without a base, a link within the page would load the notebook in the frame.
        page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        display({"text/html": _FRAME.format(html.escape(page)) + "</iframe>"}, raw=True)


def load_ipython_extension(shell: Any) -> None:
    shell.register_magic_function(Notebook(shell).explain, "line_cell", "explain")


def unload_ipython_extension(shell: Any) -> None:
    shell.magics_manager.magics["cell"].pop("explain", None)
    magic = shell.magics_manager.magics["line"].pop("explain", None)
    if magic is not None:
        magic.__self__.stop()
    importing.rewrite_imports(None)
