"""From a site to the capture's probe for it."""

from __future__ import annotations

from typing import cast

from ..._capture import Slot
from ..._instrument.gate import Gate
from ..._model.source import Site


def slot_of(site: Site) -> Slot:
    """A site with no probe of its own has that of the update that fetches it, or else the last."""
    slots = cast(Gate, site.gate).tap.slots
    if site.slot < 0 and site.target is not None and site.target.slot >= 0:
        return slots[site.target.slot].item or slots[-1]
    return slots[site.slot]
