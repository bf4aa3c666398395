"""For `never-updated`: tensors that get gradients while others train, and that no optimizer holds.

That is often meant. A loaded backbone, a teacher or a target network is left unfrozen at no cost
but time, and an input may require grad for its own sake. So the finding rests on signs that the
program meant to train it: it has the random values that its constructor gave it, a model that is
trained holds it, or the program has unfrozen it.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Kind, Site, span_of
from ..._report.model import Location
from ..._trace.ledger import Hiding, Ledger, Optimizer, Pass, Record, Source
from ..base import Judged, Rule, at, maybe_at
from .stalls import few, names_of

PASSES = 3  # that trained others, and left it as it was
_WRAPPERS = {
    ("list", True): "ModuleList",
    ("tuple", True): "ModuleList",
    ("dict", True): "ModuleDict",
    ("list", False): "ParameterList",
    ("tuple", False): "ParameterList",
    ("dict", False): "ParameterDict",
    ("Tensor", False): "Parameter",
}


def _made_at(record: Record) -> Site | None:
    """The outermost constructor's call, or the statement that made a loose tensor."""
    if record.born:
        return record.born[-1]
    allocation = record.leaf.allocation
    is_loose = record.leaf.layout.type != "Parameter" or record.source is Source.UNKNOWN
    return allocation.born if allocation is not None and is_loose else None


def _groups(ledger: Ledger) -> list[list[Record]]:
    """By hiding place, model or constructor's call. `stale-optimizer` tells of the others."""
    mismatches = (one.mismatch for one in ledger.optimizers if one.mismatch)
    told = {record for one in mismatches if one.has_lasted for record in one.orphans}
    homes = {w.identity: m.identity for m in ledger.trained_models() for w in m.parameters.values()}
    groups: dict[object, list[Record]] = {}
    for record in ledger.every_record():
        if record.first_passes and not record.holders:
            hiding = record.hiding
            place = (hiding.model, hiding.attribute) if hiding else None
            model = homes.get(record.identity) if len(record.first_passes) > 1 else None
            key = place or model or _made_at(record)
            groups.setdefault((key, record.source), []).append(record)
    anew = {_made_at(record) for record in told if len(record.first_passes) == 1}
    return [
        records
        for records in groups.values()
        if told.isdisjoint(records) and _made_at(records[0]) not in anew - {None}
    ]


def judged(rule: Rule, ledger: Ledger) -> Iterator[Judged]:
    by_hand = {
        one for r in ledger.records.values() if r.changed and r.read_at for one in r.first_passes
    }
    for records in _groups(ledger):
        is_loose = records[0].leaf.layout.type != "Parameter"
        if any(record.changed or (record.read_at and is_loose) for record in records):
            continue
        lasting = [record for record in records if len(record.first_passes) > 1]
        if is_loose and not lasting:
            continue  # an input that is made for each pass
        passes = dict.fromkeys(one for record in records for one in record.first_passes)
        training = [one for one in passes if one.users or one in by_hand]
        if len(training) >= PASSES:
            is_only_a_judge = len(training) == len(passes)
            yield _judge(rule, ledger, lasting or records, training[0], is_only_a_judge)
        elif not ledger.steps and not by_hand and _is_cleared_for_nothing(lasting):
            found, _ = _judge(rule, ledger, lasting, next(iter(passes)), False)
            yield found, "nothing else trains either, so the program may only time or test backward"


def _is_cleared_for_nothing(records: list[Record]) -> bool:
    """As in a loop whose update by hand never runs."""
    return any(record.cleared_unused >= PASSES and not record.read_at for record in records)


def _judge(
    rule: Rule, ledger: Ledger, records: list[Record], first: Pass, has_no_loss: bool
) -> Judged:
    record, hiding = records[0], records[0].hiding
    names = names_of(ledger, records)
    optimizer = next(iter(first.users), None)
    made = _made_at(record)
    store, wrapped = _registration(record.born or (made,), hiding) if hiding else (None, None)
    story: list[Location | None] = [at(site, "made") for site in dict.fromkeys(record.born)]
    story = story or [maybe_at(made, "made")]
    site = (optimizer and optimizer.made) or made or first.site
    message = f"gradients reach {names}, which no optimizer holds and nothing changes"
    fix = _added_to(optimizer, _variable_for(ledger, records))
    if hiding is not None:
        site = store or made or first.site
        note = f"`parameters()` does not look into a plain {hiding.container}"
        story.append(maybe_at(store, "stored", note))
        fix = wrapped or edits.Fix(_advice_for(hiding))
    elif len(record.first_passes) == 1:
        site = record.born[0] if record.born else site
        message = "this makes new parameters for each pass, so they never train"
        fix = edits.Fix("make the layer once, in `__init__`")
    if optimizer is not None and optimizer.made is not None:
        story.append(at(optimizer.made, "made", f"`{optimizer.name}` does not hold them"))
    story.append(at(first.site, "backward", "it reaches them at each step"))
    if _is_fixed_on_purpose(ledger, records):
        message = f"gradients are computed for {names}, and no optimizer uses them"
        fix = edits.Fix("freeze them with requires_grad_(False), or give them to an optimizer")
        return rule.finding(site, message, story, fix, "hint"), ""
    return rule.finding(site, message, story, fix), _doubt(records, optimizer, has_no_loss)


def _is_fixed_on_purpose(ledger: Ledger, records: list[Record]) -> bool:
    if any(record.identity in ledger.models.thawed for record in records):
        return False
    if any(record.is_evaluating or _is_loaded(record) for record in records):
        return True
    is_a_parameter = records[0].leaf.layout.type == "Parameter"
    is_unknown = any(record.source is Source.UNKNOWN for record in records)
    return is_a_parameter and is_unknown and records[0].hiding is None and _is_in_a_module(records)


def _is_in_a_module(records: list[Record]) -> bool:
    """Unlike a loose `Parameter(...)`, whose making was seen."""
    allocation = records[0].leaf.allocation
    steps = allocation.home.lineage() if allocation else ()
    return bool(records[0].born) or not any(s.site.called_name == "Parameter" for s in steps)


def _is_loaded(record: Record) -> bool:
    allocation = record.leaf.allocation
    is_copied_in = allocation is not None and any(past.takes_data for past in allocation.log)
    return record.source is Source.LOADED or is_copied_in


def _doubt(records: list[Record], optimizer: Optimizer | None, has_no_loss: bool) -> str:
    record = records[0]
    if any(one.read_at for one in records):
        return "the program reads their gradients"
    if record.hiding is not None:
        return ""
    if has_no_loss and any(one.is_only_scored for one in records):
        return "the loss is their own output, as it is for a fixed critic or reward model"
    if record.leaf.layout.type == "Parameter" or record.leaf.layout.size == 1:
        return ""
    others = optimizer.records if optimizer else ()
    is_among_loose_ones = any(one.leaf.layout.type != "Parameter" for one in others)
    return "" if is_among_loose_ones else "it is no Parameter, and may be an input"


def _advice_for(hiding: Hiding) -> str:
    wrapper = _WRAPPERS.get((hiding.container, hiding.holds_modules))
    if wrapper is None:
        return f"keep what `{hiding.attribute}` holds in an nn.ModuleList or nn.ParameterList"
    return f"make `{hiding.attribute}` an nn.{wrapper}"


def _registration(
    births: Sequence[Site | None], hiding: Hiding
) -> tuple[Site | None, edits.Fix | None]:
    """The assignment to the attribute in the constructor, and the same with torch's container."""
    for near in filter(None, births):
        store = syntax.store_of_attribute(near, hiding.attribute)
        wrapper = _WRAPPERS.get((hiding.container, hiding.holds_modules))
        if store is None:
            continue
        site = near.beside(span_of(store.value), span_of(store))
        if wrapper is None:
            return site, None
        return site, edits.replace(
            site, f"{edits.module_name(site, 'torch')}.nn.{wrapper}({site.code})"
        )
    return None, None


def _variable_for(ledger: Ledger, records: list[Record]) -> Site | None:
    """The name that was given to the tensor, or to a model that has these parameters alone."""
    made, identities = _made_at(records[0]), {record.identity for record in records}
    if made is None:
        return None
    for model in ledger.trained_models():
        own = {weight.identity for weight in model.parameters.values()}
        if own & identities and own != identities:
            return None
    names = (site for site in made.gate.sites if site.kind is Kind.BIND and site.target)
    return next((n for n in names if n.target and syntax.contains(n.target.span, made.span)), None)


def _added_to(optimizer: Optimizer | None, variable: Site | None) -> edits.Fix:
    """Where the optimizer is made in the same function, after the variable has been set."""
    advice = edits.Fix("give them to an optimizer, or freeze them with requires_grad_(False)")
    call = optimizer.made if optimizer else None
    if call is None or variable is None or not call.arguments:
        return advice
    is_in_scope = variable.source is call.source and variable.function == call.function
    if not is_in_scope or variable.line >= call.line or call.keywords[0] not in (None, "params"):
        return advice
    given = call.arguments[0]
    if not isinstance(syntax.node_of(given), ast.Call | ast.List) or "{" in given.code:
        return advice  # it may be a list of groups
    name = variable.name
    added = name if "torch" in variable.seen.kinds else f"*{name}.parameters()"
    return edits.replace(given, f"[*{edits.operand(given)}, {added}]")


def hidden_from_an_optimizer(
    call: Site, hidden: tuple[Hiding, ...]
) -> tuple[str, list[Location | None], edits.Fix]:
    """Its constructor has raised, since the model lists no parameter at all."""
    store, wrapped = _registration([call], hidden[0])
    note = f"`parameters()` does not look into a plain {hidden[0].container}"
    story = [maybe_at(store, "stored", note), at(call, "raised")]
    message = f"the model does not list {few([one.path for one in hidden])}"
    return message, story, wrapped or edits.Fix(_advice_for(hidden[0]))
