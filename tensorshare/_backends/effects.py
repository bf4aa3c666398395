"""What a library's function writes, and whether it promises a view, from what the library declares.

A ufunc's outputs follow its inputs, and NumPy's other functions call theirs `out`. torch's schemas
mark each argument that is written and each result that is a view. The lists hold the exceptions.
"""

from __future__ import annotations

import functools
import inspect
import sys
import types
from typing import Any

from .._model import vocabulary as words
from .._model.callee import Effects
from .base import module_of, type_name

NONE = Effects()
_FIRST = Effects(written=(0,))
# Their schemas are marked as those of true views are. `detach` is one, and is taken for a snapshot.
_MAY_COPY = words.listed(
    """reshape reshape_as flatten ravel contiguous to detach pin_memory coalesce resolve_conj
    resolve_neg conj positive lift_fresh"""
)
# Functions in Python, and a few others, that write and have no schema which says so.
_NUMPY_WRITERS = {
    **dict.fromkeys(("put", "putmask", "place", "put_along_axis", "fill_diagonal"), _FIRST),
    "copyto": Effects(written=(0, "dst")),
}
_LAUNCH_KERNELS = ("triton", "numba", "cupy", "cupyx")
_CALL_PYTHON = words.listed("apply_ map_ map2_")
_ARRAY_WRITERS = words.listed("fill sort partition put setfield itemset")
_FILL_THEIR_ARGUMENT = words.listed("shuffle readinto recv_into")
_COLLECTIVES = {
    **dict.fromkeys(
        ("all_reduce", "broadcast", "reduce", "recv", "irecv"), Effects(written=(0, "tensor"))
    ),
    **dict.fromkeys(
        words.listed(
            """all_gather all_gather_into_tensor all_gather_single reduce_scatter scatter
            reduce_scatter_tensor reduce_scatter_single all_to_all all_to_all_single"""
        ),
        Effects(outputs=(0, "output", "output_tensor", "tensor_list")),
    ),
    "gather": Effects(outputs=(1, "gather_list")),
}


def effects_of(function: Any, name: str, module: str) -> Effects:
    """For a function or an unbound method of a library's, with the name and module that it has."""
    package = module.partition(".")[0]
    if package in _LAUNCH_KERNELS:
        from .kernels import effects_of_launch

        if (launched := effects_of_launch(function)) is not None:
            return launched
    package = "numpy" if package == "cupy" else package  # whose functions it has too
    is_an_array_library = package in ("numpy", "torch")
    if name.strip("_") in words.IN_PLACE_OPERATORS and (
        is_an_array_library or package == "_operator"
    ):
        return _FIRST
    if name in _FILL_THEIR_ARGUMENT and package in ("numpy", "random", "_io", "socket", "_socket"):
        return Effects(written=(1,) if _is_a_method(function) else (0,))
    if package == "numpy":
        return _of_numpy(function, name)
    return _of_torch(function, name, module) if package == "torch" else NONE


def _is_a_method(function: Any) -> bool:
    """And one that has not been bound to its object."""
    if type(function) is types.MethodDescriptorType:
        return True
    is_bound = getattr(function, "__self__", None) is not None
    return not is_bound and "." in getattr(function, "__qualname__", "")


def _of_numpy(function: Any, name: str) -> Effects:
    if type_name(type(function)) == "ufunc":
        return Effects(outputs=(*range(function.nin, function.nargs), "out"))
    owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", None))
    if type_name(owner) == "ufunc":
        shift = _is_a_method(function)
        if name == "at":
            return Effects(written=(0 + shift,))
        position = {"reduce": 3, "accumulate": 3, "reduceat": 4}.get(name)
        return Effects(outputs=("out",) if position is None else (position + shift, "out"))
    if _is_a_method(function) and name in _ARRAY_WRITERS:
        return _FIRST
    if name in _NUMPY_WRITERS:
        return _NUMPY_WRITERS[name]
    return Effects(outputs=(*_position_of_out(function), "out"), is_view=name in words.ALWAYS_VIEWS)


def _position_of_out(function: Any) -> tuple[int, ...]:
    """Before NumPy 2.4 a function in C has no signature, and only its keyword is known."""
    plain = getattr(function, "__wrapped__", function)
    if type(plain) is types.FunctionType:
        names = plain.__code__.co_varnames[: plain.__code__.co_argcount]
    elif "out" in (getattr(plain, "__text_signature__", None) or ""):
        try:
            every = inspect.signature(plain).parameters.values()
        except ValueError:
            return ()
        names = tuple(one.name for one in every if one.kind <= one.POSITIONAL_OR_KEYWORD)
    else:
        return ()
    return (names.index("out"),) if "out" in names else ()


def _of_torch(function: Any, name: str, module: str) -> Effects:
    if module == "torch.distributed.distributed_c10d":
        return _COLLECTIVES.get(name, NONE)
    if module_of(type(function)) == "torch._ops":
        return _of_operator(*_operator_name(function))
    is_native = type(function) in (types.BuiltinFunctionType, types.MethodDescriptorType)
    if is_native or module in ("torch._tensor", "torch.functional"):
        return _of_operator(f"aten::{name}", None)
    is_marked = name.endswith("_") and not name.endswith("__")
    writes = is_marked and module == "torch.nn.init"
    return Effects(written=(0, "tensor")) if writes else Effects(outputs=("out",))


def _operator_name(operator: Any) -> tuple[str, str | None]:
    """Of `torch.ops.aten.add_`, or of its overload `torch.ops.aten.add_.Tensor`."""
    stored = vars(operator)
    schema = stored.get("_schema")
    return (
        (schema.name, schema.overload_name)
        if schema
        else (stored.get("_qualified_op_name", ""), None)
    )


@functools.lru_cache(maxsize=4096)
def _of_operator(name: str, overload: str | None) -> Effects:
    """What any of its overloads writes. An output is always given by keyword."""
    own = name.partition("::")[2]
    if own in words.METADATA_IN_PLACE:
        return NONE
    schemas = sys.modules["torch"]._C._jit_get_schemas_for_operator(name)
    if not schemas and own in _CALL_PYTHON:
        return _FIRST
    written: dict[int | str, None] = {}
    outputs: dict[int | str, None] = {"out": None}
    is_view = False
    for schema in (one for one in schemas if overload in (None, one.overload_name)):
        results = [result.alias_info for result in schema.returns]
        for position, argument in enumerate(schema.arguments):
            alias = argument.alias_info
            if alias is None or not _holds_tensors(schema, argument):
                continue
            if alias.is_write and argument.kwarg_only:
                outputs[argument.name] = None
            elif alias.is_write:
                written.update(dict.fromkeys((position, argument.name)))
            else:
                is_view = not any(len(one.after_set) > 1 for one in results if one is not None)
    return Effects(tuple(written), tuple(outputs), is_view and own not in _MAY_COPY)


def _holds_tensors(schema: Any, argument: Any) -> bool:
    """TorchScript's operations on lists, such as `sort` and `copy`, share names with operators."""
    kind = str(argument.type)
    takes_lists = "_foreach_" in schema.name or "_fused_" in schema.name or argument.kwarg_only
    is_custom = not schema.name.startswith("aten::")
    return "Tensor" in kind and ("List" not in kind or takes_lists or is_custom)
