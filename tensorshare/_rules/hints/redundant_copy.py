"""Data was copied twice where once, or never, would do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._advice.candidates import Steps, routes_into, routes_to
from ..._advice.trials import Goal
from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.layout import Layout
from ..._model.source import Kind, Site
from ..._model.verdicts import Memory
from ..._report.model import Finding
from ..._trace.allocations import Notes
from ..._trace.events import Observation, Operation, Write
from ..._trace.references import Link
from ..._trace.values import Value
from ..base import Rule, at
from . import rewrites
from .repeated_copies import RepeatedCopies

MIN_BYTES, MIN_TOTAL = 16_000, 200_000
_PLAIN = words.DTYPE_CALLS | {
    *("tensor", "Tensor", "array", "asarray", "as_tensor", "from_numpy", "numpy", "clone", "copy"),
    *("to", "detach", "cpu", "tolist", "FloatTensor"),
}
_WANTED = words.CONVERSIONS | _PLAIN | {"append"}
_ALWAYS_COPIES = ("torch.tensor(", "np.array(", "copy=True", ".clone()", ".copy()")


class Chain(NamedTuple):
    """Conversions applied one to the result of the other, with no name in between."""

    source: Value
    steps: Steps
    copies: int
    end: Site
    result: Layout
    sites: tuple[Site, ...] = ()
    into: Write | None = None


def _step(source: Layout, result: Layout, copied: bool) -> str:
    """The plainest call that does what the user's did."""
    if result.library == "python":
        return "{x}.tolist()"
    if result.library == "numpy":
        if source.library == "torch" and not copied:
            return "{x}.numpy()"
        return f"np.{'array' if copied else 'asarray'}({{x}}, dtype=np.{result.dtype})"
    if source.library == "torch":
        return f"{{x}}.to(torch.{result.dtype}, copy={copied})"
    return f"torch.{'tensor' if copied else 'as_tensor'}({{x}}, dtype=torch.{result.dtype})"


class RedundantCopy(Rule):
    name = "redundant-copy"
    severity = "hint"
    measures = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._copied_at = Notes[Site]()
        self._chains: dict[Site, Chain] = {}  # by the site that each now ends at
        self._needless: dict[Site, Chain] = {}
        self._written: set[Site] = set()
        self._repeated = RepeatedCopies(run)

    def wants(self, site: Site) -> bool:
        return site.kind is Kind.CALL and (not site.name or site.name in _WANTED)

    def operation(self, operation: Operation) -> None:
        site = operation.site
        self._repeated.operation(operation)
        if operation.name not in _PLAIN or len(operation.conversions) != 1:
            return
        source, result, memory, *_ = operation.conversions[0]
        old, new = source.layout, result.layout
        if (
            old is None
            or new is None
            or source.key
            or old.shape != new.shape
            or new.bytes < MIN_BYTES
        ):
            return
        known = {old.library, new.library} <= {"torch", "numpy", "python"}
        if (
            not known
            or old.device != "cpu"
            or new.device != "cpu"
            or old.requires_grad
            or new.requires_grad
        ):
            return
        copied = memory is Memory.COPIED
        inner = self._chains.pop(source.site, None)
        if inner is None or old.dtype not in (
            inner.source.layout and inner.source.layout.dtype,
            new.dtype,
            "float",
            "int",
        ):
            inner = Chain(source, (), 0, site, new)
        steps = (*inner.steps, _step(old, new, copied))
        chain = self._chains[site] = Chain(
            inner.source, steps, inner.copies + copied, site, new, (*inner.sites, site)
        )
        bridges = (old.library, new.library) == ("numpy", "torch") and old.dtype == new.dtype
        if copied and bridges and old.writable and len(steps) == 1 and self._is_last_use(source):
            self._needless[site] = chain
            for value in (source, result):
                self._copied_at.put(value.allocation, site)

    def _is_last_use(self, source: Value) -> bool:
        """Made in this function, and never named again."""
        handles = source.handles()
        if source.site.kind is not Kind.NAME or not handles or not source.site.local:
            return False
        if (
            handles[0].is_attribute
            or handles[0].link is Link.PARAMETER
            or handles[0].parent is None
        ):
            return False
        made = handles[0].parent
        from_buffer = any(step.site.name == "frombuffer" for step in source.lineage())
        # A copy that a cast happened to make is a share with other data.
        is_fresh = made.link is Link.NEW or bool(made.copied and made.copied.explicit)
        return (is_fresh or from_buffer) and not syntax.used_after(source.site)

    def write(self, write: Write) -> None:
        self._repeated.write(write)
        copied_at = self._copied_at.get(write.target.allocation)
        if copied_at is not None:
            self._written.add(copied_at)
        stored = write.operands[0] if len(write.operands) == 1 else None
        chain = self._chains.get(stored.site) if stored else None
        if (
            chain
            and chain.copies
            and write.site.kind is Kind.STORE_ITEM
            and not write.target.requires_grad
        ):
            if write.index and not write.index.members and write.layout.shape == chain.result.shape:
                self._chains[chain.end] = chain._replace(into=write)

    def conclusions(self) -> Iterator[Finding]:
        chains = [c for c in self._chains.values() if c.copies + bool(c.into) > 1]
        chains += [
            c
            for site, c in self._needless.items()
            if site not in self._written and self._chains.get(site) is c
        ]
        for waste in self._repeated.wastes():
            chains = [chain for chain in chains if waste.site not in chain.sites]
            story = [at(waste.site, "copied", waste.note)]
            yield {
                **self.finding(waste.site, waste.message, story, waste.fix),
                "bytes": waste.bytes,
            }
        cost = {chain.end: self.run.copies_at(chain.sites) for chain in chains}
        for chain in sorted(chains, key=lambda chain: -cost[chain.end].total):
            win = self._measure(chain) if cost[chain.end].total >= MIN_TOTAL else None
            if win is not None:
                copies, text = chain.copies + bool(chain.into), chain.source.site.text
                message = f"`{text}` is copied {copies} times where once would do"
                if copies == 1:
                    message = f"`{text}` is copied, though neither side is written afterwards"
                note = f"{cost[chain.end]} in all; {win.note}"
                found = self.finding(chain.end, message, [at(chain.end, "copied", note)], win.fix)
                yield {**found, "bytes": cost[chain.end].total}

    def _measure(self, chain: Chain) -> rewrites.Win | None:
        source, result, write = chain.source, chain.result, chain.into
        assert source.layout is not None
        if write is None:
            if result.library == "python":
                return None
            goal = Goal(
                source.layout,
                result.library,
                result.dtype or "",
                share=None if chain.copies == 1 else False,
            )
            routes = routes_to(result.library, source.layout, goal.dtype, any_shape=True)
            if goal.share is False and source.layout.library != "python":  # whatever the dtype
                routes = [r for r in routes if any(call in "".join(r) for call in _ALWAYS_COPIES)]
            return rewrites.faster(chain.end, source.site, chain.steps, routes, goal)
        into = write.layout
        goal = Goal(source.layout, into.library, into.dtype or "", into=into)
        routes, present = (
            routes_into(into, source.layout, any_shape=True),
            (*chain.steps, "{into}[...] = {x}"),
        )
        site = write.site
        return rewrites.faster(
            site, source.site, present, routes, goal, into=site.code, span=site.statement
        )
