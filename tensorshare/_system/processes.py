"""Forks, signals and process trees. Windows has no fork, few signals and no process groups."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from .._model.faults import suppressed

_LOOK_AGAIN = 0.2  # seconds

FATAL_SIGNALS: tuple[int, ...]
# It asks a worker to save. It is ignored by default, so one that is not listening takes no harm. A
# handler for SIGTERM would keep a worker that is stuck in native code from dying.
SAVE_NOW: int | None

if sys.platform == "win32":
    FATAL_SIGNALS = (signal.SIGTERM, signal.SIGBREAK)
    SAVE_NOW = None
else:
    FATAL_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
    SAVE_NOW = signal.SIGURG


def after_fork(in_child: Callable[[], object], before: Callable[[], object] = int) -> None:
    if sys.platform != "win32":
        os.register_at_fork(before=before, after_in_child=in_child)


def is_alive(pid: int) -> bool:
    if sys.platform == "win32":  # where `os.kill` ends the process, whatever the number
        import psutil

        return psutil.pid_exists(pid)
    return _send(pid, 0)


def ask_to_save(pid: int) -> bool:
    """False if it has gone. Where there is no signal for this, it saves in its own time."""
    return is_alive(pid) if SAVE_NOW is None else _send(pid, SAVE_NOW)


def _send(pid: int, number: int) -> bool:
    with suppressed(OSError):
        os.kill(pid, number)
        return True
    return False


def become(command: list[str]) -> NoReturn:
    """Run another program in this one's place."""
    if sys.platform == "win32":  # its `exec` would tell the parent that we had ended
        # Naming the executable keeps it from being followed, which would lead back here.
        os._exit(subprocess.call(command, executable=command[0]))
    os.execv(command[0], command)


def run_and_clear_up(
    command: list[str], output: int, timeout: float | None, grace: float
) -> int | None:
    """The exit status, or None if it hung. Whatever it started ends with it.

    One that hangs gets a Ctrl-C and `grace` seconds, so that it says what it has seen.
    """
    if sys.platform == "win32":
        return _run_as_a_tree(command, output, timeout, grace)
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
    )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(grace)
        return None
    finally:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


if sys.platform == "win32":

    def _run_as_a_tree(
        command: list[str], output: int, timeout: float | None, grace: float
    ) -> int | None:
        """A child is found through its parent, so each is noted while that still lives."""
        import psutil

        process = psutil.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )
        family: set[psutil.Process] = {process}
        started = time.monotonic()
        try:
            while timeout is None or time.monotonic() - started < timeout:
                with contextlib.suppress(psutil.Error):
                    family.update(process.children(recursive=True))
                with contextlib.suppress(psutil.TimeoutExpired):
                    return process.wait(_LOOK_AGAIN)
            # With no console to send it through, Python 3.11 raises SystemError.
            with contextlib.suppress(OSError, SystemError, psutil.Error):
                process.send_signal(signal.CTRL_BREAK_EVENT)
                process.wait(grace)
            return None
        finally:
            for member in family:
                with contextlib.suppress(psutil.Error):
                    member.kill()
            psutil.wait_procs(family, grace)
