"""Observes child processes. Each leaves its report in a folder, for the first process to merge."""

from __future__ import annotations

import atexit
import json
import os
import pickle
import runpy
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar

from .._instrument import importing
from .._instrument.shims.originals import on_arguments
from .._instrument.units import WHOLE
from .._model.faults import suppressed
from .._report.merge import Merger, merge
from .._report.model import Report, mark_rank
from .._system.processes import SAVE_NOW, after_fork, ask_to_save, is_alive
from . import endings, history, subprocesses
from .ranks import own_rank
from .session import Session
from .settings import Settings
from .shadowing import own_imports

SAVE_SECONDS = 1.0
ALLOWANCE, SHARE = 0.05, 0.01  # seconds, and share of a child's life, for saving news at once
FIRST_SAVES = 8  # made whatever they take, so that a slow disk does not cost a child's first news
TO_ANSWER, TO_SAVE = 0.5, 5.0  # seconds that a child is given
ASK_AGAIN = 0.05  # seconds
_SPAWNERS = ("multiprocessing.spawn", "joblib.externals.loky.backend.spawn", "loky.backend.spawn")


class Family:
    """A process's view of the tree that it belongs to. `<pid>.open` marks unsaved observations."""

    _own: ClassVar[Family | None] = None

    @classmethod
    def of(cls, session: Session, folder: Path | None = None) -> Family:
        cls._own = cls._own or cls(session, folder)
        cls._own._folder = folder or cls._own._folder  # a fork server outlives a folder
        return cls._own

    def __init__(self, session: Session, folder: Path | None = None) -> None:
        self._session, self._folder = session, folder
        self._file: Path | None = None  # this process's report, if it is a child
        self._is_open, self._news, self._saves = False, 0, 0
        self._is_asked = self._is_saving = self._ran_on = False
        self._born = self._saved = self._spent = 0.0
        self._first_rank = own_rank() if folder is None else None
        after_fork(self._forked, before=self._home)
        for name in ("multiprocessing.popen_fork", "multiprocessing.popen_spawn_win32"):
            importing.after_import(name, self._save_before_terminate)
        importing.after_import("multiprocessing.forkserver", self._board_the_fork_server)
        for name in _SPAWNERS:
            importing.after_import(name, self._stow_away)
        subprocesses.follow(self._ticket, session.notice)

    @property
    def is_child(self) -> bool:
        return self._file is not None

    def _home(self) -> Path:
        if self._folder is None:
            chosen = tempfile.tempdir  # the program may yet choose another
            self._folder = Path(tempfile.mkdtemp(prefix="tensorshare-"))
            tempfile.tempdir = chosen
        return self._folder

    def _marker(self, pid: int | None = None) -> Path:
        return self._home() / f"{pid or os.getpid()}.open"

    def _ticket(self) -> str:
        """The file from which a new interpreter learns the settings, and where to report."""
        ticket = self._home() / "settings"
        if not ticket.exists():
            subprocesses.write_ticket(ticket, self._session.settings)
        return str(ticket)

    def _passenger(self) -> _Passenger:
        return _Passenger(self._session.settings, self._home(), self._session.main_modules)

    def _board_the_fork_server(self, forkserver: Any) -> None:
        """It imports modules on behalf of its workers, and from Python 3.14 the main one too."""

        def with_passenger(path: Any, command: list[str], kept: Any) -> tuple[Any, ...] | None:
            place = command.index("-c") + 1 if "-c" in command else 0
            if not place or "multiprocessing.forkserver" not in command[place]:
                return None
            arrival = f"__import__('pickle').loads({pickle.dumps(self._passenger())!r}); "
            return path, [*command[:place], arrival + command[place], *command[place + 1 :]], kept

        on_arguments(forkserver.util, "spawnv_passfds", with_passenger)

    def _stow_away(self, spawn: Any) -> None:
        original = spawn.get_preparation_data

        def get_preparation_data(*args: Any, **kwargs: Any) -> Any:
            return {**original(*args, **kwargs), "tensorshare": self._passenger()}

        spawn.get_preparation_data = get_preparation_data

    def _save_before_terminate(self, popen: Any) -> None:
        original = popen.Popen.terminate

        def terminate(process: Any) -> None:
            if process.returncode is None:
                self._ask_to_save([process.pid])
            original(process)

        popen.Popen.terminate = terminate

    def _ask_to_save(self, pids: list[int]) -> None:
        """Keep asking: Python leaves a signal unhandled if it comes just before a blocking call."""
        start = next_request = time.monotonic()
        while True:
            now = time.monotonic()
            pids = [pid for pid in pids if now - start < _patience_for(self._marker(pid))]
            if now >= next_request:
                pids = [pid for pid in pids if ask_to_save(pid)]
                next_request = now + ASK_AGAIN
            if not pids:
                return
            time.sleep(0.002)

    def _answer(self, *_: object) -> None:
        """The handler can run in the middle of the tool's own work, when counts are half made."""
        if self._is_open:
            # Never create it: a second request may have been answered since that test.
            with suppressed(OSError), self._marker().open("r+") as marker:
                marker.write("saving")
        if self._is_saving or self._session.observer.is_inside:
            self._is_asked = True
        else:
            self.save(measure=False)

    def _forked(self) -> None:
        session = self._session
        session.new_tables()
        session.notices.clear()
        session.forget_findings()
        session.earlier = Merger()
        self.become_child()

    def become_child(self, *, saves_at_exit: bool = True) -> None:
        if saves_at_exit and not self.is_child:
            atexit.register(self.save)
        self._file = self._home() / f"{os.getpid()}-{time.monotonic_ns()}.json"
        self._is_open, self._news, self._saves, self._spent = False, 0, 0, 0.0
        self._is_asked = self._is_saving = self._ran_on = False
        self._born = self._saved = time.monotonic()
        self._session.observer.after_statement = self._save_if_due
        self._session.on_urgent = lambda _: self.save(final=False)
        endings.before_exit(lambda _: self.save())
        endings.before_exec(lambda: self.save(measure=False))
        endings.release_fatal_signals()
        if SAVE_NOW is not None and signal.getsignal(SAVE_NOW) == signal.SIG_DFL:
            signal.signal(SAVE_NOW, self._answer)

    def leave_home(self) -> None:
        """For a child that writes a report of its own, and so is the first process of a tree."""
        if self.is_child:
            self._marker().unlink(missing_ok=True)
            self._file = self._folder = None
            self._session.observer.after_statement = self._session.on_urgent = None

    def _save_if_due(self) -> None:
        if not self._is_open:
            self._is_open = True
            with suppressed(OSError):
                self._marker().touch()
        if self._is_asked:
            self.save(measure=False)
            return
        now, session = time.monotonic(), self._session
        news = len(session.rows) + sum(rule.count for rule in session.rules)
        affordable = self._spent < ALLOWANCE + SHARE * (now - self._born)
        affordable |= self._saves < FIRST_SAVES
        if affordable and (news != self._news or now - self._saved > SAVE_SECONDS):
            self.save(final=False)
            self._news, self._saved = news, time.monotonic()
            self._spent += self._saved - now
            self._saves += 1

    def save(self, *, final: bool = True, measure: bool = True) -> None:
        was_saving, self._is_saving = self._is_saving, True
        try:
            self._write(final, measure)
        finally:
            self._is_saving = was_saving
            if final:
                self._is_asked = False

    def _write(self, final: bool, measure: bool) -> None:
        session = self._session
        if final and session.recorder is not None:
            with suppressed(OSError):
                session.recorder.save(self._home())
        if self._file is None or not session.settings.observes:
            return
        if final and not (self._is_open or self._ran_on or session.notices or session.watches):
            return
        # Only a save at exit measures. After any other, skipped executions may yet add to counts.
        self._ran_on = not measure
        # Workers come and go with every epoch: the first to end measures the hints for all.
        with suppressed(OSError):  # the first process has ended, and removed the folder
            claim = self._home() / "measured"
            measure = (
                final and measure and not (claim.exists() or session.settings.offers_alternatives)
            )
            report = session.guarded(self._report, measure)
            if report is None:
                return
            rank = own_rank()
            if rank is not None and rank != self._first_rank:
                mark_rank(report, rank.number)
            if measure and any(finding["severity"] == "hint" for finding in report["findings"]):
                claim.touch()
            draft = self._file.with_suffix(f".{final}")
            draft.write_text(json.dumps(report))
            draft.replace(self._file)
            if final:
                self._is_open = False
                self._marker().unlink(missing_ok=True)

    def _report(self, measure: bool) -> Report:
        session = self._session
        with own_imports():
            report = merge([session.report(measure=measure), session.earlier.result()])
        report["versions"] = history.versions()
        return session.with_sources(report)

    def collect(self, *, last: bool) -> Iterator[Report]:
        """Take the reports of children that have ended; `last` takes all, and clears up."""
        if self._folder is None or not self._folder.exists():
            return
        if last:
            self._ask_to_save([int(marker.stem) for marker in self._folder.glob("*.open")])
        unsaved = {marker.stem for marker in self._folder.glob("*.open")}
        for file in sorted(self._folder.glob("*.json")):
            if last or not is_alive(int(file.stem.partition("-")[0])):
                yield json.loads(file.read_text())
                file.unlink()
        if last and unsaved:
            self._session.notice(
                f"{len(unsaved)} worker process(es) were killed or did not answer, and their "
                f"latest observations are lost (pid {', '.join(sorted(unsaved)[:8])})"
            )
        if last:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None


def _patience_for(marker: Path) -> float:
    """A child that is stuck in native code never answers. One on a busy machine is only slow."""
    with suppressed(OSError):
        return TO_SAVE if marker.stat().st_size else TO_ANSWER
    return 0  # it has saved


class _Passenger:
    """Travels in the data that a new interpreter unpickles before it imports the main module."""

    def __init__(self, settings: Settings, folder: Path, main_modules: set[str]) -> None:
        self._luggage = settings, folder, main_modules

    def __reduce__(self) -> Any:
        return _arrive, self._luggage


def _arrive(settings: Settings, folder: Path, main_modules: set[str]) -> None:
    if Session.current is None:  # a fork server's worker has the server's
        Session(settings).observe_imports()
    session = Session.running()
    session.main_modules = main_modules
    Family.of(session, folder).become_child()
    read_script = runpy._get_code_from_file  # type: ignore[attr-defined]

    def rewritten(code: CodeType) -> CodeType:
        return session.observed_file("__main__", code.co_filename, WHOLE) or code

    def rewritten_script(*args: Any) -> Any:
        found = read_script(*args)
        if isinstance(found, tuple):  # older versions also return the name
            return rewritten(found[0]), found[1]
        return rewritten(found)

    runpy._get_code_from_file = rewritten_script  # type: ignore[attr-defined]
