"""One run of `tensorshare explain`: start the program, let it end in its own way, report."""

from __future__ import annotations

import atexit
import contextlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from .._model import collector
from .._model.faults import suppressed, without_own_frames
from .._report import effects
from .._report.merge import merge
from .._report.model import Ending, Finding, Report, empty
from . import endings, history, launching
from .children import Family
from .destination import Destination
from .gating import Gatekeeper
from .session import Session
from .settings import Settings
from .shadowing import own_imports
from .stack_room import with_stack_room
from .terminal import STDERR

Launcher = Callable[[Session], Callable[[], object]]


class Process:
    """Runs a program and ends as Python would. By itself it is a child that reports to a folder."""

    def __init__(self, settings: Settings, folder: Path | None = None) -> None:
        self._session = Session.running(settings)
        self._family = Family.of(self._session, folder)

    @with_stack_room
    def __call__(self, launch: Launcher) -> int:
        """The exit status. Raises CannotStart."""
        session = self._session
        try:
            program = launch(session)
        except SyntaxError as error:
            sys.excepthook(type(error), error.with_traceback(None), None)
            self._before_start()
            self._finish(history.by_exception(session, error, 1))
            return 1
        session.observe_imports()
        self._before_start()
        failure = None
        try:
            program()
        except launching.CannotStart:
            raise
        except BaseException as error:
            failure = error
        ending = self._ending_of(failure)
        # Python would do these after this function returns, too late for the report.
        with contextlib.suppress(KeyboardInterrupt):
            threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        interrupted = "signal" in ending
        verdict = self._finish(ending, measure=not interrupted)
        collector.never_free(session)
        if interrupted:  # Python dies of SIGINT itself, which tells a shell loop to stop
            sys.excepthook = lambda *_: None
            raise KeyboardInterrupt
        return ending["exit_code"] or verdict

    def _before_start(self) -> None:
        self._family.become_child(saves_at_exit=False)

    def _finish(self, ending: Ending | None, *, measure: bool = True) -> int:
        """1 if the findings fail the run, or the report could not be written."""
        self._family.save(measure=measure)
        return 0

    def _ending_of(self, failure: BaseException | None) -> Ending:
        if failure is None:
            return {"exit_code": 0}
        if isinstance(failure, SystemExit):
            return {"exit_code": _status_of(failure)}
        ending = history.by_exception(self._session, failure, 1)
        decisive = self._print_traceback(failure)
        if decisive is not failure:
            ending["exit_code"] = _status_of(decisive)
            ending.pop("signal", None)
        return ending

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


class Run(Process):
    """The first process, which writes the report for all."""

    def __init__(
        self, settings: Settings, destination: Destination, invocation: history.Invocation
    ) -> None:
        """Raises ValueError for a baseline that cannot be read."""
        self._gatekeeper = Gatekeeper(settings, destination)
        super().__init__(settings)
        self._destination = destination
        self._command = " ".join(invocation.start)
        self._invocation = invocation
        self._finished = False
        STDERR.hold()

    def _before_start(self) -> None:
        session = self._session
        session.on_urgent = self._report_early
        endings.before_exit(lambda status: self._finish({"exit_code": status}))
        endings.before_exec(self._before_exec)
        endings.before_fatal_signal(
            lambda number: self._finish(history.by_signal(session, number), measure=False)
        )
        with own_imports():
            try:
                self._destination.begin(self._command)
            except ValueError as error:
                raise launching.CannotStart(str(error)) from None

    def _report(self, *, last: bool) -> Report:
        """Without hints, which take time to measure."""
        session = self._session
        children = merge(self._family.collect(last=True) if last else ())
        if last and not children["conversions"]:
            self._say_what_was_not_seen()
        report = merge([session.report(measure=False), session.earlier.result(), children])
        history.describe(report, self._command)
        history.suggest_commands(report, self._invocation)
        if session.auditor is not None:
            effects.conclude(report)
        return report

    def _say_what_was_not_seen(self) -> None:
        session = self._session
        for package in sorted(session.scope.unmatched):
            session.notice(f"--include {package} matched no module that was imported")
        script = history.unseen_script(session) if self._command.startswith("-m") else None
        if script is not None:
            session.notice(f"{script} was not observed, because {self._command} compiled it")
        elif not session.rows and session.units and all(map(launching.is_launcher, session.units)):
            session.notice("only installed code ran; --include PACKAGE observes a package")

    def _report_early(self, finding: Finding) -> None:
        with own_imports():
            self._destination.early(self._session.with_sources(self._report(last=False)), finding)

    def _before_exec(self) -> None:
        notice = "the program replaced itself with os.exec, and what ran then was not observed"
        self._session.notice(notice)
        self._finish(None, measure=False)
        self._finished = False
        self._session.notices.pop(notice, None)

    def _finish(self, ending: Ending | None, *, measure: bool = True) -> int:
        if self._family.is_child:
            return super()._finish(ending, measure=measure)
        if self._finished:
            return 0
        self._finished = True
        session = self._session
        if session.watches is not None:
            session.watches.stop()
        sys.settrace(None)  # a debugger should not step into the report
        with endings.Postponed() as signals, session.observer.paused(), own_imports():
            try:
                report = self._report(last=True)
                if ending is not None:
                    report["ending"] = ending
                if measure and signals.signal is None and session.auditor is None:
                    report = self._with_hints(report, signals)
                failed = bool(self._gatekeeper.failing(report))
                failed |= not self._destination.write(session.with_sources(report))
            except Exception as error:
                STDERR.write(f"tensorshare: no report could be made: {error!r}\n")
                failed = True
        if signals.signal is not None:
            endings.die_of(signals.signal)
        return int(failed)

    def _with_hints(self, report: Report, signals: endings.Postponed) -> Report:
        hints = empty()
        with signals.interruptible():
            hints = self._session.hints()
        if signals.signal is not None:
            report["notices"].append("the hints were not measured: a signal interrupted that")
        return merge([report, hints])


def _say(text: object) -> None:
    with suppressed(Exception):  # the program may have closed or removed it
        sys.stderr.write(f"{text}\n")


def _status_of(failure: BaseException) -> int:
    if not isinstance(failure, SystemExit):
        return 1
    if failure.code is None or isinstance(failure.code, int):
        return failure.code or 0
    _say(failure.code)
    return 1
