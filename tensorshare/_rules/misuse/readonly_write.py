"""A write reached memory that its owner declares read-only."""

from __future__ import annotations

import ast

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Kind, Site
from ..._model.vocabulary import words_of
from ..._trace.allocations import How
from ..._trace.events import Write
from ..._trace.references import Call, Link, Reference
from ..base import Rule, at

_EXPECTING = {"raises", "suppress", "xfail"}


def _expects_an_error(site: Site) -> bool:
    """As under `with pytest.raises(...)`, or in a call of `assert_raises`."""
    for node in syntax.around(site):
        managers = [item.context_expr for item in getattr(node, "items", ())]
        calls = (one for one in (node, *managers) if isinstance(one, ast.Call))
        names = (words_of(syntax.name_of(call.func)) for call in calls)
        if any(_EXPECTING.intersection(name) for name in names):
            return True
    return False


def _is_only_tried(write: Write, calls: tuple[Call, ...]) -> bool:
    """The statement has a fallback of its own, or a test checks that it is refused."""
    callers = [call.site for call in calls if call.site is not None]
    is_expected = any(map(_expects_an_error, (write.site, *callers)))
    is_asserted = any("raises" in words_of(site.called_name) for site in callers)
    return is_expected or is_asserted or syntax.is_inside(write.site, ast.Try)


def _first_read_only(write: Write) -> Reference | None:
    """The earliest step since which it has been read-only, as far as that was seen."""
    found = None
    for step in write.target.lineage():
        if step.layout is not None and step.layout.writable:
            break
        found = step
    return found


class ReadonlyWrite(Rule):
    name = "readonly-write"

    def before_write(self, write: Write) -> None:
        lent = write.target.read_only
        if not write.layout.size:
            return
        if write.layout.library == "numpy" and write.layout.writable is False:
            self._refused(write)
        elif lent is not None and not self.has_reported(lent.site):
            story = [
                at(
                    lent.site,
                    "shared",
                    "the source is read-only, and the result does not enforce it",
                ),
                at(write.site, "written", stack=self.run.stack()),
            ]
            message = f"the write to `{write.target.site.text}` went into read-only memory"
            self.report(
                lent.site,
                message,
                story,
                edits.copy_at(lent.site, write.layout.library),
                is_urgent=True,
            )

    def _refused(self, write: Write) -> None:
        """NumPy is about to raise."""
        if write.how is How.HIDDEN or self.has_reported(write.site):
            return
        if _is_only_tried(write, self.run.calls()):
            return
        source = _first_read_only(write)
        names = (
            step for step in write.target.lineage() if step.link in (Link.NAME, Link.PARAMETER)
        )
        name = next((step.site for step in names if step.site.kind is Kind.BIND), None)
        story = [
            at(source.site, "made", "it is read-only from here on") if source else None,
            at(name, "shared", "this takes no copy") if name and name.target else None,
            at(write.site, "written", "NumPy refuses it", self.run.stack()),
        ]
        text = write.target.site.text
        fix = edits.Fix(f"give `{text}` a copy of its own")
        if name is not None:
            fix = edits.copy_at(name.target or name, "numpy")
        self.report(
            write.site,
            f"`{text}` is read-only, so the write to it raises",
            story,
            fix,
            is_urgent=True,
        )

    def write(self, write: Write) -> None:
        if write.how is How.HIDDEN:
            self.before_write(write)
