"""`tensorshare bisect`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from .._process.terminal import STDERR
from .._report.printable import printable
from .._report.wording import plural
from .trying import INTERRUPTED, OUT_OF_RUNS, Series, trial_options

if TYPE_CHECKING:
    from .._bisect.search import Proof, Search

SHOWN_LINES = 5


def _state_of(search: Search) -> str:
    left = plural(search.untried, "change") + " left to try"
    return "confirming" if search.unconfirmed else left if search.candidates else "starting"


def _carry_out(series: Series, search: Search) -> tuple[Proof | None, str]:
    """The proof and the verdict."""
    proofs: list[Proof | None] = []
    stop = series.carry_out(lambda: proofs.append(search.run()))
    if stop:
        return None, f"{stop}, with nothing proved" if stop in (INTERRUPTED, OUT_OF_RUNS) else stop
    if proofs[0] is not None:
        return proofs[0], "proved: the program passes with this patch, and fails without it"
    if search.failure is not None and search.failure.tail:
        STDERR.write("its output ends:\n")
        for line in search.failure.tail.split("\n")[-SHOWN_LINES:]:
            STDERR.write(f"  {printable(line)}\n")
    return None, "no sharing explains this failure, as far as the observed code shows"


@click.command(context_settings={"allow_interspersed_args": False})
@trial_options
def bisect(**options: Any) -> int:
    """Prove which sharing makes a program fail, by running it again with copies put in.

    It changes no file. It exits 0 with a proof, and 1 without. Everything after PROGRAM is the
    program's own.
    """
    from .._bisect.search import Search
    from .._bisect.telling import report_of

    series = Series(**options)
    search = Search(series.trials)
    series.show_progress(lambda: _state_of(search))
    proof, verdict = _carry_out(series, search)
    report = report_of(search, proof, verdict, series.trials.runs, series.context)
    return series.finish(report, verdict, int(proof is None))
