import numpy as np
import pytest
import torch

from tensorshare import advise
from tensorshare._advice.running import function
from tensorshare.testing import assert_not_mutated

ROWS = [[i + j / 3 for j in range(4)] for i in range(6)]


def test_every_route_for_a_list_gives_what_torch_tensor_gives():
    advice = advise(ROWS, to="torch")
    assert len(advice.routes) > 3
    assert [r.seconds for r in advice.routes] == sorted(r.seconds for r in advice.routes)
    for route in advice.routes:
        result = function(route.code)(ROWS)
        assert result.dtype == torch.float32
        assert torch.equal(result, torch.tensor(ROWS))
    assert advice.best.code in repr(advice)


@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize("to", ["torch", "numpy", "pandas"])
def test_routes_share_as_asked(to, share):
    for route in advise(np.zeros((3, 4)).T, to=to, share=share).routes:
        source = np.zeros((3, 4)).T
        result = function(route.code)(source)
        source += 1
        assert np.asarray(result).any() == share, route.code
        assert (route.bytes_copied == 0) == share


@pytest.mark.parametrize("gradient", [True, False])
def test_routes_carry_gradients_as_asked(gradient):
    source = torch.ones(4, requires_grad=True)
    for route in advise(source, to="torch", share=False, gradient=gradient).routes:
        assert function(route.code)(source).requires_grad == gradient


def test_into_touches_neither_object_nor_the_random_state():
    target = torch.zeros(10, 4)
    state = torch.get_rng_state()
    with assert_not_mutated(target, ROWS):
        advice = advise(ROWS, into=target[2:8])
    assert torch.equal(state, torch.get_rng_state())
    assert target.untyped_storage().resizable()
    for route in advice.routes:
        fresh = torch.zeros(10, 4)
        function(route.code)(ROWS, fresh[2:8])
        assert torch.equal(fresh[2:8], torch.tensor(ROWS)), route.code


@pytest.mark.parametrize("to", ["jax", "tensorflow", "arrow", "list"])
def test_other_targets(to):
    source = torch.arange(5.0)
    assert np.asarray(function(advise(source, to=to).best.code)(source)).tolist() == source.tolist()


@pytest.mark.parametrize(
    ("source", "request_", "says"),
    [
        ([[1, 2], [3]], {"to": "torch"}, "ragged"),
        ([1.0], {"to": "torch", "share": True}, "a list holds Python objects"),
        (np.ones(4)[::-1], {"to": "torch", "share": True}, "negative stride"),
        (np.ones(4), {"to": "torch", "share": True, "dtype": torch.float32}, "takes a copy"),
        (torch.ones(2, requires_grad=True), {"to": "numpy", "gradient": True}, "cuts the gradient"),
        (torch.ones(2), {"to": "torch", "gradient": True}, "does not require grad"),
        ([1.0], {"into": torch.ones(3)}, "shape"),
        ([1.0], {"to": "mxnet"}, "not one of"),
        (["a"], {"to": "torch"}, "more than numbers"),
        ([1.0], {}, "either"),
    ],
)
def test_a_request_that_cannot_be_met_names_the_cause(source, request_, says):
    with pytest.raises(ValueError, match=says):
        advise(source, **request_)
