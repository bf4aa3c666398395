"""A write went into a copy that nothing reads."""

from __future__ import annotations

import ast
import sys
from typing import Any

from ..._fixes import edits
from ..._fixes.writes import end_of_chain
from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site, span_of
from ..._trace.allocations import How
from ..._trace.events import Observation, Operation, Write
from ..._trace.references import Link, Reference
from ..._trace.values import Sort, Value
from ..base import Rule, Story, at
from .discarded_result import is_run_for_its_own_sake
from .lost_write_fixes import fix_for
from .rebound_argument import rebound_at

_ELSEWHERE = (Link.RETURN, Link.ITEM, Link.KEEP)  # somebody else may hold the copy
_LOOKS = words.listed("shape size ndim dim numel stride strides dtype device base flags len")
_SHOWING = words.listed("print pprint display debug info warning")
_UNREAD = "nothing reads the copy afterwards"
_WRITING_MODULES = words.listed("init np numpy random")


def _is_written_at(node: Any, tree: syntax.Tree) -> bool:
    """Whether a mention of a name only leads to a write, or to a look at metadata."""
    for parent in tree.ancestors(node):
        if isinstance(parent, ast.Subscript) and parent.value is node:
            if isinstance(parent.ctx, ast.Store):
                return True
        elif isinstance(parent, ast.Attribute):
            if parent.attr in _LOOKS:
                return True
        elif isinstance(parent, ast.Call):
            name = syntax.name_of(parent.func)
            marked = name.endswith("_") and not name.endswith("__")
            in_place = marked or name in words.FILLERS or name in words.UPDATERS
            is_function = bool(syntax.words_in(parent.func) & _WRITING_MODULES)
            is_target = parent.func is node or (is_function and parent.args[:1] == [node])
            if name in _LOOKS:
                return True
            if is_target and in_place and isinstance(tree.parents[parent], ast.Expr):
                return True
            if parent.func is not node or not (
                in_place or name in words.RESHAPES or name == "view"
            ):
                return False
        else:
            return False
        node = parent
    return False


def _is_only_shown(node: Any, tree: syntax.Tree) -> bool:
    """Whether a mention of a name is inside a statement that prints or logs, and nothing else."""
    statement = next(one for one in tree.ancestors(node) if isinstance(one, ast.stmt))
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and syntax.name_of(call.func) in _SHOWING


def _later_reads(handle: Reference, write: Write, passed_on: list[Site]) -> list[Any] | None:
    """The mentions that could read this name after the write. None if other files could."""
    tree, site = syntax.tree_of(handle.site.source), handle.site
    if not handle.is_attribute and not site.local and site.function != "<module>":
        return None
    if not site.local and not site.source.is_main:
        return None
    loops = [span_of(node) for node in syntax.around(write.site) if isinstance(node, syntax.LOOPS)]
    repeats = [loop for loop in loops if not syntax.contains(loop, site.span)]
    same_function = site.source is write.site.source and site.function == write.site.function
    reads = []
    for node in syntax.mentions(site, is_attribute=handle.is_attribute):
        span = span_of(node)
        earlier = same_function and site.local == bool(site.function != "<module>")
        earlier = earlier and not handle.is_attribute and span[2:] <= write.site.statement[2:]
        earlier = earlier and span[:2] >= site.span[:2]
        if earlier and not any(syntax.contains(loop, span) for loop in repeats):
            continue
        if syntax.contains(write.site.statement, span) and same_function:
            continue
        if not _is_written_at(node, tree) and not any(
            syntax.contains(s.span, span) for s in passed_on
        ):
            reads.append(node)
    return reads


def _told(write: Write, copy: Reference, why: str, fate: str) -> tuple[str, Story, edits.Fix]:
    source = copy.copied.site.text if copy.copied else copy.site.target and copy.site.target.text
    story = [
        at(copy.site, "copied", f"`{copy.site.text}` is a copy: {why}"),
        at(write.site, "written", fate, write.stack),
    ]
    message = f"the write went into a copy, and `{source}` stayed as it was"
    return message, story, fix_for(write, copy, str(source))


class LostWrite(Rule):
    name = "lost-write"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._judged: set[tuple[Site, Site]] = set()

    def write(self, write: Write) -> None:
        site, target = write.site, write.target
        if site.kind is Kind.CALL and end_of_chain(site).role is not Role.DISCARDED:
            return
        if target.origin is None or write.how is How.HIDDEN:
            return
        root = target.origin.root
        if target.layout and target.layout.library == "pandas" and target.temporary:
            if site.kind is not Kind.CALL and target.site.kind is Kind.SUBSCRIPT:
                self._report(write, target.origin, "pandas gives each selection its own data")
            return
        if root.link is Link.NEW and target.temporary and site.kind is Kind.CALL:
            self._into_a_temporary(write, root)
        if write.changed is False or root.copied is None or root.copied.layout.library == "python":
            return
        if (site, root.site) in self._judged:
            if self.has_reported(site):
                self.run.draw_lost_write(write, root)
            return
        self._judged.add((site, root.site))
        handles = target.handles()
        if root.copied.explicit and (handles or root.site.name != "flatten"):
            if root.site.name not in ("flatten", "tensor", "array") or not handles:
                return
        if root.copied.ownerless or root.copied.layout.dtype == "object":
            return
        views = [step.site for step in target.lineage() if step.link in (Link.VIEW, Link.CALL)]
        if any(step.link in _ELSEWHERE or step.guessed for step in target.lineage()):
            return
        is_shown = False
        for handle in handles:
            reads, tree = _later_reads(handle, write, views), syntax.tree_of(handle.site.source)
            if reads is None or not all(_is_only_shown(node, tree) for node in reads):
                return
            is_shown |= bool(reads)
        if not is_shown:
            self._report(write, root, root.copied.reason)
        elif root.copied.site.kind is not Kind.NAME or syntax.is_read_below(
            root.copied.site, site.line
        ):
            self._only_shown(write, root, root.copied.reason)

    def _only_shown(self, write: Write, copy: Reference, why: str) -> None:
        """Nobody copies data in order to overwrite all of it. Any other may be made to be shown."""
        fate = "the copy is only printed afterwards"
        is_whole = copy.layout is not None and write.layout.size == copy.layout.size
        is_constant = all(operand.is_summary for operand in write.operands)
        if write.how is How.STORE and write.is_exact and is_whole and is_constant:
            self._report(write, copy, why, fate)
        else:
            doubt = "the copy may have been made in order to print it"
            self.report_suspect(write.site, *_told(write, copy, why, fate), doubt)

    def _into_a_temporary(self, write: Write, made: Reference) -> None:
        """As `target.mul(0.9).add_(step)`, where the first call lacks its underscore."""
        site, source = made.site, made.site.target
        is_here = site.gate is write.site.gate and not write.target.handles()
        if not is_here or site.kind is not Kind.CALL or source is None or source.slot < 0:
            return
        if write.layout.library != "torch" or is_run_for_its_own_sake(end_of_chain(write.site)):
            return
        if not hasattr(sys.modules["torch"].Tensor, f"{site.name}_"):
            return
        story = [
            at(site, "copied", f"`{site.text}` makes a new tensor"),
            at(write.site, "written", "nothing reads that tensor afterwards", write.stack),
        ]
        rest = site.code[len(source.code) :].replace(site.name, f"{site.name}_", 1)
        message = f"the write went into a temporary, and `{source.text}` stayed as it was"
        self.report(site, message, story, edits.replace(site, source.code + rest))

    def _report(self, write: Write, copy: Reference, why: str, fate: str = _UNREAD) -> None:
        self.report(write.site, *_told(write, copy, why, fate))
        self.run.draw_lost_write(write, copy)

    def wants(self, site: Site) -> bool:
        return site.kind is Kind.STORE_ITEM or site.role is Role.DISCARDED

    def operation(self, operation: Operation) -> None:
        if operation.site.kind is Kind.STORE_ITEM:
            self._into_a_temporary_container(operation)
        elif (found := rebound_at(operation)) is not None:
            site, argument = found
            story = [
                at(site, "rebound", f"`{site.name}` is a new array from here on"),
                at(operation.site, "dropped", "the function is documented to work in place"),
            ]
            message = f"`{site.function}` left `{argument.text}` as it was"
            fix = edits.replace(site, f"{site.name}[...]")
            self.report(site, message, story, fix)

    def _into_a_temporary_container(self, operation: Operation) -> None:
        """`module.state_dict()[key] = value` changes a dict that is dropped at once."""
        holder = operation.receiver
        if holder and holder.sort is Sort.CONTAINER:
            if holder.temporary and holder.site.kind is Kind.CALL and operation.arguments:
                site, value = operation.site, operation.arguments[0].site
                note = f"`{holder.site.text}` makes a new {holder.type} each time"
                fix = _into_the_entry(operation, holder, value)
                message = f"the entry was replaced in a temporary {holder.type}"
                self.report(site, message, [at(site, "written", note)], fix)


def _into_the_entry(store: Operation, holder: Value, stored: Site) -> edits.Fix:
    """Only an entry that is a tensor has `copy_`, and that takes only a tensor."""
    key = store.index.plain if store.index else None
    entry = next((one for one in holder.members if one.key == f"[{key!r}]"), None)
    if entry is not None and entry.kind == store.arguments[0].kind == "torch":
        if not entry.requires_grad and len(edits.targets_of(stored)) == 1:
            site = store.site
            return edits.replace(site, f"{site.code}.copy_({stored.code})", span=site.statement)
    return edits.Fix(f"write into the entry in place, or give `{holder.site.text}` a name")
