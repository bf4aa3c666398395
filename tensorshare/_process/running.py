"""One run of `tensorshare explain`: start the program, let it end in its own way, report."""

from __future__ import annotations

import atexit
import contextlib
import sys
import threading
from collections.abc import Callable

from .._model.faults import without_own_frames
from .._report.merge import merge
from .._report.model import Finding, Report, at_least
from . import endings, launching
from .children import Family
from .destination import Destination
from .session import Session
from .settings import Settings
from .shadowing import own_imports
from .terminal import STDERR

Launcher = Callable[[Session], Callable[[], object]]


class Run:
    def __init__(self, settings: Settings, destination: Destination) -> None:
        self._session = Session.running(settings)
        self._destination = destination
        self._family = Family(self._session)
        self._finished = False

    def __call__(self, launch: Launcher) -> int:
        """The exit status. Raises CannotStart."""
        session = self._session
        STDERR.hold()
        try:
            program = launch(session)
        except SyntaxError as error:
            sys.excepthook(type(error), error.with_traceback(None), None)
            return 1
        session.observe_imports()
        session.on_urgent = self._report_early
        endings.before_exit(self._finish)
        endings.before_exec(self._before_exec)
        endings.before_fatal_signal(lambda _: self._finish(measure=False))
        status = 0
        failure = None
        try:
            program()
        except launching.CannotStart:
            raise
        except BaseException as error:
            failure = error
        if failure is not None and not isinstance(failure, SystemExit):
            failure = self._print_traceback(failure)
        if failure is not None:
            status = _status_of(failure)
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

    def _print_traceback(self, error: BaseException) -> BaseException:
        """Gives what decides the exit status: this error, or the hook's own SystemExit."""
        self._session.observer.crashed(error)
        trace = error.__traceback__ = without_own_frames(error.__traceback__)
        sys.last_type, sys.last_value, sys.last_traceback = type(error), error, trace
        try:
            sys.excepthook(type(error), error, trace)
        except SystemExit as leaving:
            return leaving
        except BaseException as second:
            _say("Error in sys.excepthook:")
            second.__traceback__ = without_own_frames(second.__traceback__)
            sys.__excepthook__(type(second), second, second.__traceback__)
            _say("\nOriginal exception was:")
            sys.__excepthook__(type(error), error, trace)
        return error

    def _report(self, *, last: bool) -> Report:
        """Without hints, which take time to measure."""
        session = self._session
        children = merge(self._family.collect(last=True) if last else ())
        if last and not children["conversions"]:
            for package in sorted(session.scope.unmatched):
                session.notice(f"--include {package} matched no module that was imported")
        return session.with_sources(
            merge([session.report(measure=False), session.earlier.result(), children])
        )

    def _report_early(self, finding: Finding) -> None:
        with own_imports():
            self._destination.early(self._report(last=False), finding)

    def _before_exec(self) -> None:
        notice = "the program replaced itself with os.exec, and what ran then was not observed"
        self._session.notice(notice)
        self._finish(measure=False)
        self._finished = False
        self._session.notices.pop(notice, None)

    def _finish(self, *, measure: bool = True) -> int:
        if self._family.is_child:
            self._family.save()
            return 0
        if self._finished:
            return 0
        self._finished = True
        sys.settrace(None)  # a debugger should not step into the report
        fail_on = self._session.settings.fail_on
        with endings.Postponed() as signals, self._session.observer.paused(), own_imports():
            try:
                report = self._report(last=True)
                if measure and signals.signal is None:
                    report = self._with_hints(report, signals)
                self._destination.write(report)
                failed = bool(fail_on and at_least(report["findings"], fail_on))
            except Exception as error:
                STDERR.write(f"tensorshare: no report could be made: {error!r}\n")
                failed = fail_on is not None
        if signals.signal is not None:
            endings.die_of(signals.signal)
        return int(failed)

    def _with_hints(self, report: Report, signals: endings.Postponed) -> Report:
        with signals.interruptible():
            report["findings"] += self._session.hints()
        if signals.signal is not None:
            report["notices"].append("the hints were not measured: a signal interrupted that")
        return self._session.with_sources(merge([report]))


def _say(text: object) -> None:
    with contextlib.suppress(Exception):  # the program may have closed or removed it
        sys.stderr.write(f"{text}\n")


def _status_of(failure: BaseException) -> int:
    if not isinstance(failure, SystemExit):
        return 1
    if failure.code is None or isinstance(failure.code, int):
        return failure.code or 0
    _say(failure.code)
    return 1
