"""The GPU's programs on a CPU that poses as one. Their symptoms show only on a real device."""

import re
import sys

import pytest
from running import ROOT, explain_after, halves, marked_lines

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="waits are heard only on Linux")
# What the simulation lacks: other libraries, and an allocator that goes by streams.
PROGRAMS = [
    path
    for path in sorted(ROOT.glob("tests/gpu/programs/*/*.py"))
    if not re.search(r"large_|_kernel|cupy_|handed_out_again", path.name)
]
BUGS = [path for path in PROGRAMS if path.parent.name != "correct"]


def simulate():
    import simulated_gpu

    simulated_gpu.install()


def simulated(folder, text):
    run = explain_after(simulate, folder, text)
    assert (run.code, run.report["notices"]) == (0, []), run.stderr
    return run


@pytest.mark.parametrize("path", BUGS, ids=lambda path: path.stem)
def test_the_bug_is_found(path, tmp_path):
    text = halves(path)[0]
    (finding,) = simulated(tmp_path, text).alarms
    assert (finding["rule"], finding["severity"]) == (path.parent.name, "error")
    assert marked_lines(text) & {place["line"] for place in finding["locations"]}


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_the_correct_program_is_silent(path, tmp_path):
    text = halves(path)[1] if path in BUGS else path.read_text()
    assert simulated(tmp_path, text).alarms == []


DOWNLOADED = """
import copy, queue, numpy as np, torch
device = torch.ones(2, 4, device="cuda")
host = torch.zeros(2, 4).pin_memory()
view, other = host.numpy(), torch.ones(2, 4)
host[0].copy_(device[0], non_blocking=True)
"""
RACING = [
    "host.sum()",
    "host + 1",
    "print(host)",
    "f'{view}'",
    "view[0, 1]",
    "float(host[0, 1])",
    "np.array(view)",
    "copy.deepcopy(host)",
    "other.copy_(host)",
    "other[:] = host",
    "other += host",
    "view[0] = 1",
    "view *= 2",
    "host.zero_()",
    "torch.save(host, 'saved.pt')",
    "np.savez('saved', view)",
    "torch.testing.assert_close(host, host)",
    "[x for x in view[0]]",
    "if host[0, 0]: pass",
    "torch.stack([host, other])",
]
HARMLESS = [
    "host.shape, len(host), host.is_pinned(), host.data_ptr()",
    "host.t(), host[0], host.view(-1), host.detach().numpy(), list(host)",
    "host[1].sum(), view[1, 1]",
    "view[1] = 1",
    "torch.zeros_like(host), other.type_as(host), other.to(host), host.new_tensor([1])",
    "queue.Queue().put(host), [].append(host), dict(a=host)",
    "torch.utils.data.TensorDataset(host)",
    "host[0].cuda(non_blocking=True)",
    "torch.autograd.function.FunctionCtx().save_for_backward(host)",
]


@pytest.mark.parametrize("statement", RACING + HARMLESS)
def test_only_a_use_of_the_bytes_in_flight_is_a_race(statement, tmp_path):
    run = simulated(tmp_path, DOWNLOADED + statement)
    assert run.rules == ["device-race"] * (statement in RACING)
    assert "device-race" not in [suspect["rule"] for suspect in run.report["suspects"]]


def test_a_read_of_unknown_elements_is_a_suspect(tmp_path):
    run = simulated(tmp_path, DOWNLOADED + "host[torch.tensor([1])]")
    assert (run.rules, [one["rule"] for one in run.report["suspects"]]) == ([], ["device-race"])


def test_more_waits_than_the_log_holds_invent_no_race(tmp_path):
    waits = (
        "torch.cuda.synchronize()\nlist(map(torch.cuda.Event.record, [torch.cuda.Event()] * 17000))"
    )
    assert simulated(tmp_path, f"{DOWNLOADED}{waits}\nhost.sum()").rules == []


def test_a_layer_that_moves_to_its_own_stream_is_not_taken_to_run_on_the_callers(tmp_path):
    program = """
        import torch
        side = torch.cuda.Stream()
        class Stage(torch.nn.Module):
            def forward(self, x):
                with torch.cuda.stream(side):
                    return x * 2
        with torch.cuda.stream(side):
            x = torch.ones(4, device="cuda")
        torch.nn.Sequential(Stage())(x)
    """
    assert simulated(tmp_path, program).rules == []


def test_weights_that_are_kept_go_stale_when_a_graph_trains_them(tmp_path):
    program = """
        import torch
        model, x = torch.nn.Linear(2, 1).cuda(), torch.ones(2, device="cuda")
        optimizer, graph = torch.optim.SGD(model.parameters(), lr=0.1), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            model(x).sum().backward()
            optimizer.step()
        best = model.state_dict()
        graph.replay()
        model.load_state_dict(best)
    """
    assert simulated(tmp_path, program).rules == ["stale-snapshot"]


def test_an_input_that_is_replaced_and_kept_under_another_name_is_only_a_suspect(tmp_path):
    program = """
        import torch
        x, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x * 2
        static = x
        x = torch.zeros(2, device="cuda")
        {}
        graph.replay()
    """
    run = simulated(tmp_path, program.format(""))
    assert (run.rules, [one["rule"] for one in run.report["suspects"]]) == ([], ["stale-capture"])
    run = simulated(tmp_path, program.format("static.copy_(x)"))
    assert run.report["findings"] == run.report["suspects"] == []


def test_the_weights_of_a_model_that_any_object_holds_are_inputs(tmp_path):
    program = """
        import types, torch
        server = types.SimpleNamespace(model=torch.nn.Linear(2, 1).cuda())
        x, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(graph):
            y = server.model(x)
        server.model.half()
        graph.replay()
    """
    (finding,) = simulated(tmp_path, program).alarms
    assert "`server.model.weight` had been freed" in finding["message"]


def test_an_extension_that_could_have_waited_makes_it_a_suspect(tmp_path):
    call = """
library = torch.library.Library("own", "DEF")
library.define("wait(Tensor x) -> ()")
library.impl("wait", lambda x: None, "CPU")
wait = torch.ops.own.wait
wait(device)
host.sum()
"""
    run = simulated(tmp_path, DOWNLOADED + call)
    assert (run.rules, [one["rule"] for one in run.report["suspects"]]) == ([], ["device-race"])


def test_an_optimizer_may_have_stepped_before_cuda_was_started(tmp_path):
    program = """
        import torch
        weight = torch.ones(2, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.1)
        for step in range(200):
            optimizer.zero_grad()
            weight.sum().backward()
            optimizer.step()
            if step == 150:
                torch.cuda.init()
    """
    assert simulated(tmp_path, program).alarms == []


@pytest.mark.parametrize("taken", ["next(batches)", "loader[0]"])
def test_what_a_library_hands_over_is_not_taken_to_be_made_on_the_callers_stream(taken, tmp_path):
    library = """
import torch
side = torch.cuda.Stream()
class Loader:
    def __getitem__(self, number):
        with torch.cuda.stream(side):
            return torch.ones(4, device="cuda")
"""
    program = f"""
        exec({library!r})
        loader = Loader()
        batches = iter(loader)
        batch = {taken}
        with torch.cuda.stream(side):
            batch.sum()
    """
    assert simulated(tmp_path, program).rules == []


@pytest.mark.parametrize("call", ["batch_size(host[0])", "save(host[0])"])
def test_a_library_that_may_not_have_read_it_makes_it_a_suspect(call, tmp_path):
    library = "def batch_size(x): return len(x)\ndef save(x): id(x)"
    run = simulated(tmp_path, f"{DOWNLOADED}exec({library!r})\n{call}")
    assert (run.rules, [one["rule"] for one in run.report["suspects"]]) == ([], ["device-race"])
