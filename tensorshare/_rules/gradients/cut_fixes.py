"""What to write in place of a step that cut the gradient."""

from __future__ import annotations

import sys

from ..._fixes import edits
from ..._model.source import Kind, Site
from ..._trace.references import Cause, Cut

ADVICE = {
    Cause.DETACH: "drop the detach(), or freeze what lies behind it with requires_grad_(False)",
    Cause.DATA: "use the tensor itself, and not its .data",
    Cause.NUMBER: "keep it a tensor: use torch's functions, and torch.stack for a list",
    Cause.NUMPY: "keep it a tensor all the way, with torch operations in place of NumPy's",
    Cause.NEW_TENSOR: "use the tensor itself, its .clone(), or torch.stack for several",
    Cause.NO_GRAD: "compute it outside no_grad; freeze layers with requires_grad_(False) instead",
    Cause.FUNCTION: "pass each tensor that should train to the function's apply()",
    Cause.CHECKPOINT: "pass use_reentrant=False",
    Cause.DISCRETE: "use a differentiable form, such as softmax or a straight-through estimator",
    Cause.SAMPLE: "use rsample(), or weigh the sample's log_prob by the reward",
    Cause.LIBRARY: "use a form of this call that keeps the graph",
}
_KEEPING_FORMS = {
    "grad": "pass create_graph=True",
    "all_gather": "put this rank's own tensor back in the list, or use torch.distributed.nn",
}


def fix_for(cut: Cut) -> edits.Fix:
    site, source = cut.site, cut.source
    if cut.cause is Cause.CHECKPOINT and "use_reentrant" in site.keywords:
        return edits.replace(site.arguments[site.keywords.index("use_reentrant")], "False")
    if cut.cause is Cause.SAMPLE and site.target is not None and site.name == "sample":
        rest = site.code[len(site.target.code) :].replace("sample", "rsample", 1)
        return edits.replace(site, site.target.code + rest)
    if cut.is_a_librarys:
        return _keeping_the_graph(cut)
    if cut.switch is not None and cut.switch.name == "no_grad" and cut.switch.target is not None:
        switched = edits.replace(cut.switch, f"{cut.switch.target.code}.enable_grad()")
        return switched._replace(text=f"{switched.text}  # or drop the `with`")
    if cut.cause in (Cause.NO_GRAD, Cause.FUNCTION, Cause.CHECKPOINT, Cause.DISCRETE):
        return edits.Fix(ADVICE[cut.cause])
    torch = edits.module_name(site, "torch")
    if source.kind in (Kind.DISPLAY, Kind.COMPREHENSION) or cut.from_container:
        if source.seen.holds_more_than_arrays:
            return edits.Fix("build it with torch.stack, row by row, from tensors alone")
        return edits.replace(site, f"{torch}.stack({source.code}){_placing(site)}")
    if site.target is not None and site.target.text == "math":
        if len(site.arguments) != 1 or not hasattr(sys.modules["torch"], site.name):
            return edits.Fix(ADVICE[Cause.NUMBER])
        return edits.replace(site.target, torch)
    if cut.left_torch:
        return edits.Fix(
            f"keep `{source.text}` a tensor all the way, with torch operations and torch.stack"
        )
    wrapper = site.parent
    if wrapper is not None and site in wrapper.arguments[:1] and _makes_a_new_tensor(wrapper):
        site = wrapper  # which would cut it again
    return edits.replace(site, edits.operand(source) + _placing(site))


def _keeping_the_graph(cut: Cut) -> edits.Fix:
    call = cut.site
    if call.called_name != "grad" or not call.arguments or "**" in call.keywords:
        return edits.Fix(_KEEPING_FORMS.get(call.called_name, ADVICE[cut.cause]))
    if "create_graph" in call.keywords:
        return edits.replace(call.arguments[call.keywords.index("create_graph")], "True")
    opened = call.code[:-1].rstrip().removesuffix(",")
    has_comment = "#" in opened.rpartition("\n")[2]
    advice = edits.Fix(_KEEPING_FORMS["grad"])
    return advice if has_comment else edits.replace(call, f"{opened}, create_graph=True)")


def _makes_a_new_tensor(call: Site) -> bool:
    return call.kind is Kind.CALL and call.called_name.lower().endswith("tensor")


def _placing(constructor: Site) -> str:
    """The `.to(...)` that does what its `dtype` and `device` did."""
    pairs = zip(constructor.keywords, constructor.arguments, strict=False)
    kept = [f"{keyword}={value.code}" for keyword, value in pairs if keyword in ("dtype", "device")]
    return f".to({', '.join(kept)})" if kept else ""
