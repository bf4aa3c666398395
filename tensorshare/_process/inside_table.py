"""What `--inside` has measured, as the rows of a report: each with its cause and its cure."""

from __future__ import annotations

from .._analysis.inside.totals import Total
from .._model.copies import Way
from .._report.model import Inside

NOTABLE = 10_000  # bytes; NumPy allocates less for its own set-up, as of a random generator
_CAUSES = {
    Way.REARRANGED: "a tensor is not contiguous",
    Way.CONVERTED: "a tensor has another dtype or device than the operation needs",
    Way.JOINED: "separate tensors are joined into one",
}
_CURES = {
    Way.REARRANGED: "keep the data in the order of axes that it needs, in place of transposing it",
    Way.CONVERTED: "convert the data once, where it is made",
    Way.JOINED: "keep the data in one tensor, and take slices of that",
}


def _row(total: Total) -> Inside:
    source = total.source
    kind = "allocated" if source.way is Way.ALLOCATED else "copied"
    row = Inside(
        file=source.line.file,
        line=source.line.number,
        expression=source.expression,
        bytes=total.size,
        estimated=total.is_estimate,
        kind=kind,
        what=f"{kind} by {source.operator or 'NumPy'}",
    )
    if source.argument:
        row["cause"] = f"`{source.argument}` is not contiguous"
        once = "if it is used more than once, call .contiguous() on it first"
        row["fix"] = f"make it with its axes in this order; {once}"
    elif source.option:
        row["cause"] = "it leaves its input as it was"
        row["fix"] = f"with {source.option} it may reuse the input's memory, and overwrite that"
    elif source.way in _CAUSES:
        row["cause"] = _CAUSES[source.way]
        row["fix"] = _CURES[source.way]
    return row


def rows(totals: list[Total]) -> list[Inside]:
    notable = (one for one in totals if one.source.way is not Way.ALLOCATED or one.size >= NOTABLE)
    return list(map(_row, notable))
