"""What only a real GPU can show. Whether a program has done harm is its own word."""

import json
import re

import pytest
from running import (
    ROOT,
    SAME_HAZARD,
    audit_quickly,
    explain_quickly,
    halves,
    marked_lines,
    needs_a_gpu,
    python_quickly,
    shows_harm,
    tool_quickly,
    with_edits,
    write,
)

pytestmark = needs_a_gpu


def each(pattern):
    paths = sorted(ROOT.glob(f"tests/{pattern}.py"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def same_as_plain(folder, text, observe=explain_quickly):
    plain, observed = python_quickly(folder, text), observe(folder, text)
    assert (observed.stdout, observed.code) == (plain.stdout, plain.code), observed.stderr
    return observed


@each("gpu/programs/*-*/*")
def test_the_bug_does_harm_and_is_found(path, tmp_path):
    rule, text = path.parent.name, halves(path)[0]
    assert "symptom: True" in python_quickly(tmp_path, text).stdout
    (finding,) = explain_quickly(tmp_path, text).alarms
    assert finding["rule"] in (SAME_HAZARD if rule in SAME_HAZARD else {rule})
    assert marked_lines(text) & {place["line"] for place in finding["locations"]}
    if finding["edits"]:
        fixed = explain_quickly(tmp_path, with_edits(text, finding["edits"]))
        assert not shows_harm(fixed), (finding["fix"], fixed.stderr)
        assert fixed.alarms == []


@each("gpu/programs/*-*/*")
def test_the_twin_is_silent(path, tmp_path):
    run = explain_quickly(tmp_path, halves(path)[1])
    assert not shows_harm(run), run.stderr
    assert run.alarms == []


@each("gpu/programs/correct/*")
def test_a_correct_program_is_silent_and_unchanged(path, tmp_path):
    run = same_as_plain(tmp_path, path.read_text())
    assert (run.code, run.alarms, run.report["notices"]) == (0, [], [])


def with_cuda_as_the_default(text):
    return re.sub("^import torch$", r"\g<0>; torch.set_default_device('cuda')", text, flags=re.M)


@each("programs/*/*")
def test_a_correct_program_of_the_cpus_gets_no_alarm_with_cuda_as_the_default(path, tmp_path):
    text = path.read_text() if path.parent.name == "correct" else halves(path)[1]
    if with_cuda_as_the_default(text) == text or re.search("numpy|pandas|DataLoader", text):
        pytest.skip("it has no tensors, or needs them on the host")
    run = same_as_plain(tmp_path, with_cuda_as_the_default(text))
    assert run.alarms == [] or run.code != 0


CHOSEN = 'import torch\ndevice = "cuda" if torch.cuda.is_available() else "cpu"\n'
CLAIMS = {
    "the optimizer raises": """
        try: torch.optim.SGD([torch.ones(1, requires_grad=True).to(device)], lr=1)
        except ValueError: print(True)""",
    "the gradient is None": """
        x = torch.ones(1, requires_grad=True).to(device); x.sum().backward()
        print(x.grad is None)""",
    "it is never registered": """
        m = torch.nn.Module(); m.p = torch.nn.Parameter(torch.ones(1)).to(device)
        print(not list(m.parameters()))""",
    "a dropped move does nothing": "x = torch.ones(1); x.to(device); print(x.is_cpu)",
    "the write goes into a copy": """
        x = torch.ones(1, device=device); x.cpu().numpy()[0] = 5; print(x.item() == 1)""",
    "it no longer follows its source": """
        a = torch.ones(1).numpy(); x = torch.as_tensor(a, device=device); a += 1
        print(x.item() == 1)""",
    "a buffer is left behind": """
        m = torch.nn.BatchNorm1d(1); old = m.running_mean; m.to(device); m.running_mean += 1
        print(old.item() == 0)""",
    "a view of a parameter is left behind, and the parameter goes along": """
        m = torch.nn.Linear(1, 1); p = m.bias; view = p.detach(); m.to(device); m.bias.data.fill_(7)
        print(p.item() == 7 != view.item())""",
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_what_device_dependent_says_of_a_gpu_is_true(claim, tmp_path):
    text = CHOSEN + re.sub(r"\n +", "\n", CLAIMS[claim])
    assert python_quickly(tmp_path, text).stdout == "True\n"


@pytest.mark.parametrize("kind", ["foreach", "fused"])
@pytest.mark.parametrize(
    "clearing",
    [
        "optimizer.zero_grad(set_to_none=False)",
        "weight.grad is None or torch._foreach_zero_([weight.grad])",
        "torch._foreach_zero_([torch.ones(1, device='cuda')])",
        "pass",
    ],
)
def test_a_gradient_that_one_kernel_zeroes_is_not_stale(kind, clearing, tmp_path):
    program = f"""
        import torch
        weight = torch.zeros(1, device="cuda", requires_grad=True)
        optimizer = torch.optim.AdamW([weight], {kind}=True)
        for _ in range(200):
            {clearing}
            weight.sum().backward()
            optimizer.step()
        print(weight.grad.item())
    """
    run = explain_quickly(tmp_path, program)
    assert run.rules == ["stale-gradient"] * (float(run.stdout) != 1)


def test_a_kept_download_whose_source_changes_is_a_suspect(tmp_path):
    program = """
        import torch
        weights, kept = torch.ones(2, device="cuda"), []
        kept.append(weights.cpu())
        weights += 1
        print(kept)
    """
    run = explain_quickly(tmp_path, program)
    assert [suspect["rule"] for suspect in run.report["suspects"]] == ["device-dependent"]


UNCHANGED = {
    "no wait and no allocation": """
        import torch
        staging, x = torch.ones(64).pin_memory(), torch.ones(64, device="cuda", requires_grad=True)
        side, optimizer = torch.cuda.Stream(), torch.optim.SGD([x], lr=0.1)
        def step():
            with torch.cuda.stream(side):
                batch = staging.to("cuda", non_blocking=True)
            torch.cuda.current_stream().wait_stream(side)
            batch.record_stream(torch.cuda.current_stream())
            batch[1:] *= 2
            optimizer.zero_grad()
            (x * batch).sum().backward()
            optimizer.step()
        def steps(count):
            for _ in range(count):
                step()
        steps(2)
        torch.cuda._sleep(4_000_000_000)
        steps(20)
        print(torch.cuda.current_stream().query())
        print(torch.cuda.memory_stats()["allocation.all.allocated"])
    """,
    "no wait in a function that is given tensors and a model": """
        import torch
        model, x = torch.nn.Linear(8, 8).cuda(), torch.ones(4, 8, device="cuda")
        optimizer = torch.optim.Adam(model.parameters())
        def step(model, optimizer, batch):
            batch[:, 0] = 0
            loss = (model(batch) - model(batch).detach().mean()).square().mean()
            optimizer.zero_grad(set_to_none=False)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            return loss.detach()
        step(model, optimizer, x.clone())
        step(model, optimizer, x.clone())
        torch.cuda.synchronize()
        torch.cuda._sleep(4_000_000_000)
        for _ in range(6):
            step(model, optimizer, x.clone())
        print(torch.cuda.current_stream().query())
        print(torch.cuda.memory_stats()["allocation.all.allocated"])
    """,
    "CUDA is not started": """
        import torch
        x = torch.ones(4).numpy()
        x += 1
        print(torch.cuda.is_initialized(), torch._C._cuda_hasPrimaryContext(0))
    """,
    "a tensor is freed while an exception unwinds": """
        import torch
        try:
            torch.ones(4).cuda().to("cpu", non_blocking=True) + (torch.ones(4).cuda() + missing)
        except NameError as error:
            print(error)
    """,
    "a capture fails": """
        import torch
        x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph):
                x.sum().item()
        except RuntimeError:
            print("failed")
    """,
    "streams are compiled": """
        import torch
        x, side = torch.ones(4, device="cuda"), torch.cuda.Stream()
        @torch.compile(backend="eager")
        def doubled(x):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                y = x * 2
            x.record_stream(side)
            torch.cuda.current_stream().wait_stream(side)
            side.query()
            return y + 1
        print(doubled(x), doubled(x), dict(torch._dynamo.utils.counters["stats"]))
        print(sum(torch._dynamo.utils.counters["graph_break"].values()))
    """,
}


@pytest.mark.parametrize("observe", [explain_quickly, audit_quickly], ids=["explain", "audit"])
@pytest.mark.parametrize("name", UNCHANGED)
def test_the_program_runs_as_under_plain_python(name, observe, tmp_path):
    run = same_as_plain(tmp_path, UNCHANGED[name], observe)
    assert (run.code, run.alarms) == (0, []), run.stderr


DOWNLOAD = """
import torch
{}
host = torch.ones(4, device="cuda").to("cpu", non_blocking=True)
{}
print(host.sum().shape)
"""


@pytest.mark.parametrize(
    ("before", "wait", "findings", "suspects"),
    [
        ("", "", 1, 0),
        ("", "torch.accelerator.synchronize()", 0, 0),
        ("torch.empty(10**8, device='cuda')", "torch.cuda.empty_cache()", 0, 0),
        ("import cupy", "cupy.cuda.Device().synchronize()", 0, 1),
        ("done = torch.Event('cuda')", "done.record()\nwhile not done.query(): pass", 0, 1),
    ],
)
def test_a_wait_that_torch_does_not_report_invents_no_race(
    before, wait, findings, suspects, tmp_path
):
    report = explain_quickly(tmp_path, DOWNLOAD.format(before, wait)).report
    assert (len(report["findings"]), len(report["suspects"])) == (findings, suspects)


@pytest.mark.parametrize("first", ["", "torch.cuda.init(); "])
def test_beside_torchs_own_trace_the_report_says_that_the_rule_did_not_run(first, tmp_path):
    text = DOWNLOAD.format(f"{first}torch._C._activate_gpu_trace()", "torch.cuda.synchronize()")
    run = explain_quickly(tmp_path, text)
    assert run.rules == []
    assert any("device-race did not run" in notice for notice in run.report["notices"])


def test_arrays_of_cupy_and_numba_get_the_verdict_that_a_write_shows(tmp_path):
    program = """
        import cupy as cp, torch
        from numba import cuda
        x, a = torch.zeros(4, device="cuda"), cp.zeros(4)
        results = [cp.asarray(x), cp.array(x), cp.from_dlpack(x), cuda.as_cuda_array(x)]
        results += [torch.as_tensor(a, device="cuda"), torch.tensor(a), a[::2], a.get()]
        x += 1
        a += 1
        print(*("shared" if float(result[0]) else "copied" for result in results))
    """
    run = explain_quickly(tmp_path, program)
    rows = [row for row in run.report["conversions"] if row["line"] in (4, 5)]
    rows = [row for row in rows if row["source"]["expression"] in ("x", "a")]
    assert [row["memory"] for row in rows] == run.stdout.split()


def test_a_watch_names_each_line_that_changes_a_device_tensor(tmp_path):
    program = """
        import cupy as cp, tensorshare, torch
        table, side = torch.zeros(4, 4, device="cuda"), torch.cuda.Stream()
        column, foreign, graph = table[:, 0], cp.asarray(table), torch.cuda.CUDAGraph()
        before = torch.cuda.memory_allocated()
        with tensorshare.watch(column) as watch:
            print(torch.cuda.memory_allocated() - before)
            table[:, 1] = 5
            table.data[2] += 1  # <-
            table.mul_(1)
            foreign.fill(3)  # <-
            with torch.cuda.stream(side):
                table.zero_()  # <-
            with torch.cuda.graph(graph):
                table.add_(1)
            graph.replay()  # <-
        print(len(watch.changes))
    """
    run = python_quickly(tmp_path, program)
    assert run.stdout.split() == ["0", "4"], run.stderr
    assert all(f"program.py:{line}" in run.stderr for line in marked_lines(program[1:]))


def test_an_audit_lists_what_functions_do_to_device_tensors(tmp_path):
    program = """
        import torch
        def changes(x): x.mul_(2)
        def views(x): return x[1:]
        def copies(x): return x.cpu()
        def cuts(x): return (x * 2).detach()
        for function in (changes, views, copies):
            function(torch.ones(4, device="cuda"))
        cuts(torch.ones(4, device="cuda", requires_grad=True))
    """
    effects = audit_quickly(tmp_path, program).report["effects"]
    found = {(row["function"], row["effect"]) for row in effects}
    assert found == {("changes", "changes"), ("views", "returns-alias"), ("cuts", "cuts")}


TRAINS = """
import torch
model = torch.nn.Linear(2, 1).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
def shifted(x):
    x += 1
    return x
data = torch.ones(2, device="cuda")
{}
model(shifted(data)).sum().backward()
{}
optimizer.step()
"""
DROPPED_IN_A_CAPTURE = """
spare, graph = torch.nn.Linear(2, 1).cuda(), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    del spare
    doubled = torch.ones(2, device="cuda") * 2
"""


@pytest.mark.parametrize("before", ["", DROPPED_IN_A_CAPTURE], ids=["plain", "captured"])
@pytest.mark.parametrize(
    ("use", "matters"), [("model(data).sum().backward()", True), ("data.sum()", False)]
)
def test_whatif_compares_the_weights_on_a_device(before, use, matters, tmp_path):
    write(tmp_path, TRAINS.format(before, use))
    run = tool_quickly(tmp_path, "whatif", "--output", "report.json", "program.py")
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["internal_errors"] == []
    stories = [*report["findings"], *report["suspects"]]
    assert [story.get("matters") for story in stories] == [matters], run.stderr
