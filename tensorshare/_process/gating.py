"""Whether a report fails the run: its findings against `--fail-on` and the baseline."""

from __future__ import annotations

import os

from .._report import baseline
from .._report.loading import load
from .._report.model import Finding, Report, failing, was_cut_short
from .destination import Destination
from .settings import Settings


class Gatekeeper:
    """Raises ValueError at once for a baseline that cannot be read."""

    def __init__(self, settings: Settings, destination: Destination | None = None) -> None:
        self._fail_on = settings.fail_on
        self._baseline: Report | None = None
        path = settings.baseline
        if path is not None:
            is_being_made = destination is not None and destination.is_baseline
            if os.path.exists(path) or not is_being_made:
                self._baseline = load(path)
                if settings.audits and not is_being_made and "effects" not in self._baseline:
                    raise ValueError(
                        f"the baseline {path} is not an audit, so nothing could be found new: "
                        "save it again, by giving it to both --baseline and --output"
                    )

    def failing(self, report: Report) -> list[Finding]:
        """It also marks in the report what the baseline has."""
        if self._baseline is not None:
            baseline.compare(report, self._baseline)
        return failing(report, self._fail_on)

    def refuses(self, report: Report) -> bool:
        """A run that was cut short has not shown that the rest is clean."""
        has_findings = bool(self.failing(report))
        return has_findings or (self._fail_on is not None and was_cut_short(report))
