"""What the tool takes each operator to write, beside what really changes when it runs."""

import itertools
import warnings

import numpy as np
import pytest
import torch
from recording import recording

from tensorshare._analysis.context.callees import identify
from tensorshare._trace.allocations import How
from tensorshare._trace.events import Listener

UFUNCS = sorted({one for one in vars(np).values() if isinstance(one, np.ufunc)}, key=str)
SHARDS = 2


class Ear(Listener):
    def __init__(self):
        self.writes = []

    def write(self, write):
        self.writes.append(write)


def content(array):
    if isinstance(array, np.ndarray):
        return array.tobytes()
    return torch.empty(0, dtype=torch.uint8).set_(array.untyped_storage()).clone().numpy().tobytes()


def arrays_in(values):
    for value in values:
        if isinstance(value, list | tuple):
            yield from arrays_in(value)
        elif isinstance(value, np.ndarray) or type(value) is torch.Tensor:
            if isinstance(value, np.ndarray) or value.layout is torch.strided:
                yield value


def observed(recorded, text, names):
    """The ids of the inputs that changed, of those that were told as written, and of those that
    the call was taken to declare."""
    ear = Ear()
    recorded.state.start_round([ear])
    arrays = list(arrays_in(names.values()))
    before = list(map(content, arrays))
    recorded.names.update(names)
    recorded.run(text, catching=())
    changed = {id(one) for one, old in zip(arrays, before, strict=True) if content(one) != old}
    told = {write.target.object_id for write in ear.writes if write.changed is not False}
    declared = {write.target.object_id for write in ear.writes if write.how is not How.HIDDEN}
    return changed, told, declared


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_a_ufunc_writes_its_outputs_however_they_are_given(ufunc):
    code = next((one for one in ufunc.types if one[0] in "dl"), None)
    dtypes = code[: ufunc.nin] if code else ["M8[s]"]
    inputs = {f"x{n}": np.array([[5, 7], [2, 3]]).astype(dtype) for n, dtype in enumerate(dtypes)}
    given = ", ".join(inputs)
    outputs = ", ".join(f"y{n}" for n in range(ufunc.nout))
    spellings = [f"f({given}, {outputs})", f"f({given}, out=({outputs},))"]
    spellings += [f"f({given}, out=y0)"] * (ufunc.nout == 1)
    with recording(f=ufunc) as recorded, np.errstate(all="ignore"):
        results = ufunc(*inputs.values())
        results = results if ufunc.nout > 1 else (results,)
        assert observed(recorded, f"r = f({given})", inputs) == (set(), set(), set())
        for text in spellings:
            targets = {f"y{n}": one.copy() for n, one in enumerate(results)}
            for target in targets.values():
                target.view(np.uint8)[...] ^= 1
            wanted = set(map(id, targets.values()))
            assert observed(recorded, f"r = {text}", inputs | targets) == (wanted,) * 3, text


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("np.add.at(a, [0], 1)", "a"),
        ("np.add.accumulate(a, 0, None, b)", "b"),
        ("np.add.accumulate(a)", ""),
        ("np.clip(a, 0, 1, b)", "b"),
        ("np.cumsum(a, 0, None, b)", "b"),
        ("np.copyto(dst=b, src=a)", "b"),
        ("np.put(a, [0], 9)", "a"),
        ("a.put([0], 9)", "a"),
        ("np.ndarray.fill(a, 9)", "a"),
        ("a.sort()", "a"),
        ("np.sort(a)", ""),
        ("np.where(a > 1, a, b)", ""),
        ("np.random.default_rng(0).shuffle(a)", "a"),
        ("np.random.RandomState(0).shuffle(a)", "a"),
        ("random.Random(0).shuffle(a)", "a"),
        ("operator.imul(a, b)", "a"),
        ("operator.setitem(a, 0, b[0])", "a"),
        ("a.__iadd__(b)", "a"),
        ("torch.ops.aten.mul_(t, u)", "t"),
        ("torch.ops.aten.mul_.Tensor(t, u)", "t"),
        ("torch.ops.aten.mul.out(t, t, out=u)", "u"),
        ("torch.ops.aten.mul(t, u)", ""),
        ("torch.Tensor.mul_(t, u)", "t"),
        ("torch._foreach_mul_([t], [u])", "t"),
        ("torch.nn.init.zeros_(t)", "t"),
        ("t.apply_(lambda x: x + 1)", "t"),
        ("t.sort()", ""),
        ("t.put(torch.tensor([0]), u[:1])", ""),
        ("torch.fill(t, 2.0)", ""),
        ("t.unsqueeze_(0)", ""),
    ],
)
def test_other_spellings(text, written):
    import operator
    import random

    names = {"a": np.array([4.0, 3, 1, 2]), "b": np.full(4, 7.0)}
    names |= {"t": torch.tensor([3.0, 1, 2]), "u": torch.full((3,), 5.0)}
    with recording(np=np, torch=torch, operator=operator, random=random) as recorded:
        wanted = {id(names[name]) for name in written}
        assert observed(recorded, f"r = {text}", names) == (wanted,) * 3


def test_an_asynchronous_collective_is_a_write(tmp_path):
    distributed = torch.distributed
    store = distributed.FileStore(str(tmp_path / "store"), 1)
    distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        with recording(dist=distributed) as recorded:
            names = {"part": torch.ones(2), "whole": [torch.zeros(2)]}
            text = "work = dist.all_gather(whole, part, async_op=True)\nwork.wait()"
            assert observed(recorded, text, names) == ({id(names["whole"][0])},) * 3
    finally:
        distributed.destroy_process_group()


def calls_of(op):
    """Each way to call it on its first sample: the callee, its arguments, and what it writes."""
    supported = op.supported_dtypes("cpu")
    dtype = next((one for one in (torch.float32, torch.int64) if one in supported), None)
    dtype = dtype or min(supported, key=str, default=None)
    function = torch
    for name in op.name.split("."):
        function = getattr(function, name, None)
    for sample in itertools.islice(op.sample_inputs("cpu", dtype) if dtype else (), 1):
        given = [sample.input, *sample.args]
        if callable(function):
            yield function, given, sample.kwargs, None
        if op.method_variant is not None:
            yield op.method_variant, given, sample.kwargs, None
        if callable(function) and op.supports_out and "out" not in sample.kwargs:
            yield function, given, sample.kwargs, "out"
        if op.inplace_variant is not None and op.name.startswith("nn.functional"):
            yield function, given, sample.kwargs | {"inplace": True}, None
        elif op.inplace_variant is not None and not sample.broadcasts_input:
            yield op.inplace_variant, given, sample.kwargs, "self"


def check(recorded, function, given, keywords, target):
    """False if the call cannot be made so."""
    try:
        if target == "out":
            result = function(*given, **keywords)
            outputs = [torch.ones_like(one) for one in arrays_in([result])]
            keywords = keywords | {"out": outputs[0] if torch.is_tensor(result) else tuple(outputs)}
        names = {f"x{n}": value for n, value in enumerate(given)} | keywords
        listed = [*list(names)[: len(given)], *(f"{name}={name}" for name in keywords)]
        text = f"result = function({', '.join(listed)})"
        changed, told, declared = observed(recorded, text, names | {"function": function})
    except (RuntimeError, TypeError, ValueError, IndexError):
        return False
    targets = {"out": [keywords.get("out")], "self": given[:1], None: []}[target]
    assert changed <= told, f"{function} wrote unseen"
    may_write = "batch_norm" in function.__name__  # its running statistics, while it trains
    assert may_write or declared <= set(map(id, arrays_in(targets))) | changed, function
    assert may_write or target is None or changed <= declared, f"{function} is not known to write"
    source, result = given[0], recorded.names["result"]
    if identify(function).effects.is_view and torch.is_tensor(source) and source.numel():
        for view in arrays_in([result]):
            assert view.untyped_storage() is source.untyped_storage(), f"{function} copied"
    return True


@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_operator_of_torchs_own_table(shard):
    pytest.importorskip("expecttest")
    with warnings.catch_warnings(), recording() as recorded:
        warnings.simplefilter("ignore")
        from torch.testing._internal.common_methods_invocations import op_db

        operators, checked, faults = op_db[shard::SHARDS], set(), []
        for op in operators:
            for call in calls_of(op):
                try:
                    checked.update([op.full_name] * check(recorded, *call))
                except AssertionError as fault:
                    faults.append(f"{op.full_name}: {str(fault).splitlines()[0]}")
    assert not faults, "\n".join(sorted(set(faults)))
    assert len(checked) > 0.9 * len(operators)
