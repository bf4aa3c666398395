"""For `never-updated`: parameters that stopped training midway, where nothing asked for that."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._fixes import edits
from ..._model.source import Site
from ..._trace.ledger import Freeze, Ledger, Record
from ..base import Judged, Rule, at
from .stalls import latest_step, names_of

STEPS = 2  # since the freeze
_ASKS = re.compile(r"freez|frozen|requires?_grad|trainable|disabl|(?<![a-z])(?:lock|fix)", re.I)


def _is_a_librarys(site: Site) -> bool:
    return "-packages/" in site.source.label


def judged(rule: Rule, ledger: Ledger) -> Iterator[Judged]:
    frozen: dict[Freeze, list[Record]] = {}
    for record in ledger.records.values():
        if record.freeze is not None and record.idle_steps >= STEPS and not record.drifts:
            frozen.setdefault(record.freeze, []).append(record)
    for freeze, records in frozen.items():
        told = _why_unasked(freeze, records) if freeze.calls else None
        step = latest_step(records[0])
        if told is None or step is None:
            continue
        site, note, fix = told
        story = [
            *(at(call, "called", note if call is site else "") for call in freeze.calls[:0:-1]),
            at(freeze.calls[0], "frozen", note if freeze.calls[0] is site else ""),
            at(step, "stepped", "the optimizer still holds them"),
        ]
        message = f"{names_of(ledger, records)} stopped training"
        found = rule.finding(site, message, story, fix)
        yield found, "the call made other parameters trainable" if freeze.is_a_switch else ""


def _why_unasked(freeze: Freeze, records: list[Record]) -> tuple[Site, str, edits.Fix] | None:
    outermost = freeze.calls[-1]
    if freeze.is_kept:
        return outermost, "this freezes the module itself, and no copy", _on_a_copy(outermost)
    own = [call for call in freeze.calls if not _is_a_librarys(call)]
    if own and not any(_ASKS.search(call.statement_text) for call in own):
        fix = edits.Fix("call requires_grad_(True) on them again afterwards")
        return own[0], "nothing on this line asks to freeze them", fix
    held = records[0].holders[-1].records
    if own and all(record.freeze is freeze and record.uses == 1 for record in held):
        fix = edits.Fix("unfreeze them again before their own loss is computed")
        return own[0], "after one step this froze all that the optimizer has, for good", fix
    return None


def _on_a_copy(call: Site) -> edits.Fix:
    module = call.target if call.name else next(iter(call.arguments), None)
    if module is None or len(call.arguments) > 1:
        return edits.Fix("freeze a copy.deepcopy of the module")
    while module.target is not None and module.name in ("eval", "train", "to", "requires_grad_"):
        module = module.target
    return edits.copy_at(module, None)._replace(parts_at=None)
