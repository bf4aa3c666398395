"""Whether a divergence lies across a transfer, which would really copy on a GPU."""

from __future__ import annotations

from ..._trace.divergences import Divergence
from ..._trace.origins import Origin


def transfer_in(d: Divergence) -> Origin | None:
    """One made after the write would have copied the new values, and so parts nothing."""
    steps = (*d.writer, *d.reader)
    return next((s for s in steps if s.is_transfer and s.clock <= d.write.clock), None)
