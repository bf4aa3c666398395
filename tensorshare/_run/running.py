"""One run of `tensorshare explain`: start the program, let it end in its own way, report."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable
from types import TracebackType

from .._report.merge import merge
from .._report.model import Finding, Report, at_least
from . import endings, launching
from .children import Family
from .destination import Destination, to_terminal
from .session import Session
from .settings import Settings
from .shadowing import own_imports

_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
Launcher = Callable[[Session], Callable[[], object]]


class Run:
    def __init__(self, settings: Settings, destination: Destination) -> None:
        self._session, self._destination = Session.running(settings), destination
        self._family = Family(self._session)
        self._finished = False

    def __call__(self, launch: Launcher) -> int:
        """The exit status. Raises CannotStart."""
        session = self._session
        try:
            program = launch(session)
        except SyntaxError as error:
            sys.excepthook(type(error), error.with_traceback(None), None)
            return 1
        session.observe_imports()
        session.on_urgent = self._report_early
        endings.before_exit(self._finish)
        endings.before_sigterm(lambda: self._finish(measure=False))
        status, failure = 0, None
        try:
            program()
        except launching.CannotStart:
            raise
        except BaseException as error:
            failure = error
        if isinstance(failure, SystemExit):
            status, failure = _status_of(failure), None
        elif failure is not None:
            status = 1
            self._print_traceback(failure)
        # Python would do these after this function returns, too late for the report.
        with contextlib.suppress(KeyboardInterrupt):
            threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        interrupted = isinstance(failure, KeyboardInterrupt)
        verdict = self._finish(measure=not interrupted)
        if interrupted:  # Python dies of SIGINT itself, which tells a shell loop to stop
            sys.excepthook = lambda *_: None
            raise KeyboardInterrupt
        return status or verdict

    def _print_traceback(self, error: BaseException) -> None:
        self._session.observer.crashed(error)
        trace = error.__traceback__ = _without_own_frames(error.__traceback__)
        sys.last_type, sys.last_value, sys.last_traceback = type(error), error, trace
        try:
            sys.excepthook(type(error), error, trace)
        except Exception as second:
            sys.__excepthook__(type(second), second, _without_own_frames(second.__traceback__))
            sys.__excepthook__(type(error), error, trace)

    def _report(self, *, measure: bool, last: bool) -> Report:
        children = self._family.collect(last=True) if last else []
        if last and not children:
            for package in sorted(self._session.scope.unmatched):
                self._session.notice(f"--include {package} matched no module that was imported")
        return merge([self._session.report(measure=measure), *children])

    def _report_early(self, finding: Finding) -> None:
        with own_imports():
            self._destination.early(self._report(measure=False, last=False), finding)

    def _finish(self, *, measure: bool = True) -> int:
        if self._family.is_child:
            self._family.save()
            return 0
        if self._finished:
            return 0
        self._finished = True
        sys.settrace(None)  # a debugger should not step into the report
        with self._session.observer.paused(), own_imports():
            try:
                report = self._report(measure=measure, last=True)
                self._destination.write(report)
            except Exception as error:
                to_terminal(f"tensorshare: no report could be made: {error!r}\n")
                return int(self._session.settings.fail_on is not None)
        fail_on = self._session.settings.fail_on
        return int(bool(fail_on and at_least(report["findings"], fail_on)))


def _status_of(leaving: SystemExit) -> int:
    if leaving.code is None or isinstance(leaving.code, int):
        return leaving.code or 0
    print(leaving.code, file=sys.stderr)
    return 1


def _without_own_frames(trace: TracebackType | None) -> TracebackType | None:
    """Also the frames of a probe, where Ctrl-C or a signal handler's exception can land."""
    while trace is not None and trace.tb_frame.f_code.co_filename.startswith(_OWN):
        trace = trace.tb_next
    link = trace
    while link is not None and link.tb_next is not None:
        if link.tb_next.tb_frame.f_code.co_filename.startswith(f"{_OWN}_observe"):
            link.tb_next = None
        link = link.tb_next
    return trace
