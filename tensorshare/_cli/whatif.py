"""`tensorshare whatif`."""

from __future__ import annotations

from typing import Any

import click

from .._report.wording import plural
from .trying import Series, trial_options


@click.command(context_settings={"allow_interspersed_args": False})
@trial_options
def whatif(**options: Any) -> int:
    """See which sharing changes a program's results, by running it again with each fix.

    It compares what the program prints, how it ends and its final weights, and changes no file. It
    exits 1 if it could not tell, or was stopped. Everything after PROGRAM is the program's own.
    """
    from .._whatif.experiment import Experiment
    from .._whatif.telling import report_of

    series = Series(**options, compares=True)
    experiment = Experiment(series.trials)
    series.show_progress(lambda: f"{plural(experiment.untried, 'change')} left to try")
    stop = series.carry_out(experiment.run)
    report = report_of(experiment, series.command, stop, series.trials.runs, series.context)
    return series.finish(report, report["trial"]["verdict"], int(bool(stop)))
