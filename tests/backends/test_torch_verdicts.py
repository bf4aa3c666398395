import copy
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

from tensorshare import compare

pytestmark = pytest.mark.filterwarnings("ignore")


def without_grad(x):
    with torch.no_grad():
        return x[:]


ON_BOTH = {
    "first half": lambda x: x[: len(x) // 2],
    "second half": lambda x: x[len(x) // 2 :],
    "even": lambda x: x[::2],
    "odd": lambda x: x[1::2],
    "gather": lambda x: x[list(range(len(x)))],
    "swap axes": lambda x: x.swapaxes(0, -1),
    "flat": lambda x: x.reshape(-1),
    "new axis": lambda x: x[:, None],
    "copy.copy": copy.copy,
}
ON_TENSORS = {
    "clone": torch.clone,
    "detach": torch.detach,
    "data": lambda x: x.data,
    "contiguous": lambda x: x.contiguous(),
    "float": lambda x: x.float(),
    "double": lambda x: x.double(),
    "expand": lambda x: x[None].expand(2, *x.shape),
    "last chunk": lambda x: x.chunk(2)[-1],
    "first chunk": lambda x: x.chunk(2)[0],
    "tensor": torch.tensor,
    "as_tensor": torch.as_tensor,
    "parameter": torch.nn.Parameter,
    "no_grad": without_grad,
    "to numpy": lambda x: x.detach().numpy(),
    "dlpack": lambda x: torch.from_dlpack(x.detach()),
}
ON_ARRAYS = {
    "reversed": lambda x: x[::-1],
    "astype": lambda x: x.astype(np.float32, copy=False),
    "ravel": np.ravel,
    "array": np.array,
    "to torch": lambda x: torch.from_numpy(x if min(x.strides) >= 0 else x.copy()),
}
STEPS = sorted({**ON_BOTH, **ON_TENSORS, **ON_ARRAYS})


def chained(x, names):
    for name in names:
        steps = ON_BOTH | (ON_TENSORS if torch.is_tensor(x) else ON_ARRAYS)
        x = steps.get(name, lambda same: same)(x)
    return x


def elements(x):
    return x.detach().numpy() if torch.is_tensor(x) else x


def backward_reaches(result, source):
    if not torch.is_tensor(result) or not result.requires_grad:
        return False
    reached = []
    source.register_hook(reached.append)
    result.sum().backward()
    return any(gradient is not None for gradient in reached)


chains = st.lists(st.sampled_from(STEPS), max_size=5)


@given(chains, chains, st.booleans(), st.booleans())
def test_verdicts_match_a_real_write_and_a_real_backward(first, second, tracked, siblings):
    root = torch.zeros(6, 4, requires_grad=tracked)
    source = chained(root, first)
    result = chained(root if siblings else source, second)
    found = compare(source, result)

    if not getattr(source, "requires_grad", False):
        assert found.gradient == "untracked"
    else:
        assert found.gradient == ("flows" if backward_reaches(result, source) else "cut")
    elements(source)[...] = 1
    assert (found.memory == "aliased") == (source is result)
    if source is not result:
        assert (found.memory == "shared") == elements(result).any()
        assert found.memory != "unknown"


def test_storages_that_differ_can_overlap_and_one_storage_can_be_disjoint():
    a = np.zeros(8, np.float32)
    assert compare(torch.from_numpy(a[:6]), torch.from_numpy(a[2:])).memory == "shared"
    t = torch.zeros(8)
    assert compare(t[::2], t[1::2]).memory == compare(t, t[:0]).memory == "disjoint"
    assert compare(t[1:2], t.view(torch.uint8)[7:8]).memory == "shared"
    assert compare(t[1:2], t.view(torch.uint8)[8:9]).memory == "disjoint"


def inference():
    with torch.inference_mode():
        return torch.ones(2, 2)


def fake():
    with FakeTensorMode():
        return torch.ones(2, 2)


@pytest.mark.parametrize(
    ("make", "verdict"),
    [
        (lambda: torch.ones(2, 2, device="meta"), "unknown"),
        (fake, "unknown"),
        (lambda: torch.eye(2).to_sparse(), "unknown"),
        (lambda: torch.eye(2).to_sparse_csr(), "unknown"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "unknown"),
        (lambda: torch.nested.nested_tensor([torch.ones(1)], layout=torch.jagged), "shared"),
        (lambda: TwoTensor(torch.ones(2), torch.ones(2)), "shared"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8), "shared"),
        (lambda: torch.ones(2, dtype=torch.cfloat).conj(), "shared"),
        (inference, "shared"),
    ],
)
def test_unusual_tensors_get_a_verdict_and_no_warning(make, verdict):
    tensor = make()
    other = tensor.detach()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = compare(tensor, other)
    assert found.memory == verdict
    assert found.reason in str(found)


def test_a_subclass_runs_none_of_its_code():
    class Trap(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *args, **kwargs):
            raise SystemExit

    plain = torch.ones(3)
    assert compare(plain, plain.as_subclass(Trap)).memory == "shared"


def test_a_lazy_copy_is_not_made_to_copy():
    source = torch.ones(3)
    lazy = source._lazy_clone()
    assert compare(source, lazy).memory == "copied"
    assert torch._C._is_cow_tensor(lazy)


def test_one_address_on_two_devices_is_not_shared():
    from dataclasses import replace

    from tensorshare._model.verdicts import memory_verdict

    layout = compare(torch.ones(3), torch.ones(3)).source
    assert memory_verdict(layout, replace(layout, device="cuda:0")) == "copied"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_tensors_are_compared_without_synchronising():
    host = torch.ones(8)
    device = host.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert compare(host, device).reason == "moved from cpu to cuda:0"
        assert compare(device, device[2:]).memory == "shared"
    finally:
        torch.cuda.set_sync_debug_mode("default")
