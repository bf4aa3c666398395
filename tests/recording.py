"""Runs code observed in this very process, to get at the divergences themselves."""

import contextlib
import textwrap

from tensorshare._analysis.context.sampling import RUN
from tensorshare._instrument.units import WHOLE
from tensorshare._model.source import Source
from tensorshare._process.session import Session


class Recording:
    def __init__(self, **names):
        self._session = Session.running()
        self._session.observer.prepare()
        self._session.start_round(RUN)
        self.state = self._session.observer.inspector.state
        self.table = self.state.table
        self.table.clear()
        self.names = names

    def run(self, text, catching=AssertionError):
        """Gives the source, which the sites of this text refer to."""
        source = Source("<recorded>", textwrap.dedent(text), "recorded")
        source.is_main = self.names.get("__name__") == "__main__"
        try:
            exec(self._session.observed(source, WHOLE), self.names)
        except catching as error:
            self._session.observer.crashed(error)
        assert not self._session.observer.faults.errors
        return source

    @property
    def divergences(self):
        return self.state.divergences()

    @property
    def findings(self):
        return self._session.findings(measure=False)

    def start_round(self, schedule):
        self._session.start_round(schedule)

    def close(self):
        self.start_round(RUN)


@contextlib.contextmanager
def recording(**names):
    with contextlib.closing(Recording(**names)) as made:
        yield made
