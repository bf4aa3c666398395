"""The real frameworks run the loop, or handle the model."""

import pytest
from running import explain, explain_quickly

MODEL = """
    import torch
    from torch import nn
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head = nn.Linear(3, 3), nn.Linear(3, 1)
        def forward(self, x, labels):
            hidden = self.body(x){cut}
            return {{"loss": (self.head(hidden) - labels).pow(2).mean()}}
    data = [{{"x": torch.randn(3), "labels": torch.ones(1)}} for _ in range(16)]
    loader = torch.utils.data.DataLoader(data, batch_size=4)
    net = Net()
    before = net.body.weight.clone()
"""
LIGHTNING = """
    import lightning
    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = net
        def training_step(self, batch, _):
            {extra}
            return self.net(**batch)["loss"]
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)
    quiet = dict(logger=False, enable_checkpointing=False, enable_progress_bar=False)
    lightning.Trainer(max_epochs=2, accelerator="cpu", {options} **quiet).fit(Task(), loader)
"""
LOOPS = {
    "lightning": LIGHTNING.format(extra="", options=""),
    "trainer": """
    from transformers import Trainer, TrainingArguments
    options = TrainingArguments("out", max_steps=6, report_to=[], save_strategy="no", use_cpu=True)
    Trainer(net, options, train_dataset=data).train()
""",
    "accelerate": """
    from accelerate import Accelerator
    accelerator = Accelerator(cpu=True)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    model, optimizer, loader = accelerator.prepare(net, optimizer, loader)
    for batch in loader:
        optimizer.zero_grad()
        accelerator.backward(model(**batch)["loss"])
        optimizer.step()
""",
    "closure": """
    optimizer = torch.optim.LBFGS(net.parameters(), max_iter=2)
    for batch in loader:
        def closure():
            optimizer.zero_grad()
            loss = net(**batch)["loss"]
            loss.backward()
            return loss
        optimizer.step(closure)
""",
    "scaler": """
    optimizer, scaler = torch.optim.SGD(net.parameters(), lr=0.1), torch.amp.GradScaler("cpu")
    for batch in loader:
        optimizer.zero_grad()
        scaler.scale(net(**batch)["loss"]).backward()
        scaler.step(optimizer)
        scaler.update()
""",
    "compiled step": """
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    step = torch.compile(lambda: optimizer.step(), backend="eager")
    for batch in loader:
        optimizer.zero_grad()
        net(**batch)["loss"].backward()
        step()
""",
}
SYMPTOM = '    print("\\nstuck:", torch.equal(before, net.body.weight))\n'


@pytest.mark.parametrize("cut", [".detach()", ""], ids=["bug", "twin"])
@pytest.mark.parametrize("loop", LOOPS)
def test_a_cut_is_found_whoever_runs_the_loop(loop, cut, tmp_path):
    run = explain_quickly(tmp_path, MODEL.format(cut=cut) + LOOPS[loop] + SYMPTOM)
    assert f"stuck: {bool(cut)}" in run.stdout, run.stderr
    told = [(f["rule"], f["locations"][f["primary"]]["line"]) for f in run.alarms]
    assert told == ([("grad-cut", 8)] if cut else [])


def test_both_ranks_of_lightning_over_gloo_are_observed(tmp_path):
    only_in_the_second = "if self.global_rank: batch['x'][[0, 1]][:, 0] = 0"
    options = 'devices=2, strategy="ddp_find_unused_parameters_true",'
    loop = LIGHTNING.format(extra=only_in_the_second, options=options)
    run = explain(tmp_path, MODEL.format(cut=".detach()") + loop)
    assert run.code == 0, run.stderr
    assert sorted(run.rules) == ["grad-cut", "lost-write"]


def test_lightning_may_skip_a_batch(tmp_path):
    loop = LIGHTNING.format(extra="if _ % 2: return None", options="")
    run = explain_quickly(tmp_path, MODEL.format(cut="") + loop)
    assert (run.code, run.report["findings"], run.report["suspects"]) == (0, [], [])


def test_the_many_places_in_which_lightning_holds_a_model_are_no_snapshots(tmp_path):
    program = """
        import lightning, torch
        from lightning.pytorch.callbacks import WeightAveraging
        from torch import nn
        class Task(lightning.LightningModule):
            def configure_model(self):
                self.layers = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.01)
            def training_step(self, batch, _):
                return self.layers(batch).sum()
            def validation_step(self, batch, _):
                return self.layers(batch).sum()
        class ByHand(Task):
            def training_step(self, batch, number):
                for _ in range(2):
                    self.optimizers().zero_grad()
                    self.manual_backward(super().training_step(batch, number))
                    self.optimizers().step()
        class Overriding(ByHand):
            def training_step(self, batch, number):
                super().training_step(batch, number)
        quiet = dict(max_epochs=2, accelerator="cpu", logger=False, enable_progress_bar=False)
        loader = torch.utils.data.DataLoader(torch.randn(8, 3), batch_size=4)
        lightning.Trainer(callbacks=[WeightAveraging()], **quiet).fit(Task(), loader, loader)
        by_hand = Overriding()
        by_hand.automatic_optimization = False
        lightning.Trainer(**quiet).fit(by_hand, loader)
    """
    run = explain(tmp_path, program, "--include", "lightning")
    assert (run.code, run.alarms) == (0, [])


@pytest.mark.parametrize("loop", ["lightning", "trainer", "closure"])
def test_choosing_a_device_is_no_reason_for_a_warning(loop, tmp_path):
    choice = """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    net = net.to(device)
    """
    model = MODEL.format(cut="").replace("self.body(x)", "self.body(x.to(device))")
    ending = "    print(net(**data[0])['loss'].detach().cpu().numpy())\n"
    run = explain_quickly(tmp_path, model + choice + LOOPS[loop] + ending)
    assert (run.code, run.alarms) == (0, [])


def test_a_buffer_is_updated_through_the_modules_own_setter(tmp_path):
    program = """
        import torch
        class Counter(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("count", torch.tensor(0))
            def step(self):
                is_first = bool(self.count == 0)
                self.count += 1
        counter = Counter()
        for _ in range(20):
            counter.step()
    """
    run = explain(tmp_path, program, "--include", "torch.nn")
    assert run.report["findings"] == run.report["suspects"] == []


HIDDEN_HEAD = (
    MODEL.format(cut="")
    .replace(
        "self.body, self.head = nn.Linear(3, 3), nn.Linear(3, 1)",
        "self.body = nn.Linear(3, 3); self.heads = [nn.Linear(3, 1)]",
    )
    .replace("self.head(", "self.heads[0](")
)


@pytest.mark.parametrize("loop", sorted(LOOPS.keys() - {"compiled step"}))
def test_a_head_in_a_plain_list_is_found_whoever_runs_the_loop(loop, tmp_path):
    run = explain_quickly(tmp_path, HIDDEN_HEAD + LOOPS[loop])
    told = [(f["rule"], f["locations"][f["primary"]]["line"]) for f in run.alarms]
    assert told == [("never-updated", 6)]


NEVER_CLEARED = {
    "lightning": LOOPS["lightning"].replace(
        "        def configure",
        "        def optimizer_zero_grad(self, *_): pass\n        def configure",
    ),
    "trainer": "    net.zero_grad = lambda: None\n" + LOOPS["trainer"],
    **{
        loop: LOOPS[loop].replace("optimizer.zero_grad()", "pass")
        for loop in ("accelerate", "closure", "scaler")
    },
}


@pytest.mark.parametrize("loop", NEVER_CLEARED)
def test_gradients_that_are_never_cleared_are_found_whoever_runs_the_loop(loop, tmp_path):
    run = explain_quickly(tmp_path, MODEL.format(cut="") + NEVER_CLEARED[loop])
    assert [finding["rule"] for finding in run.alarms] == ["stale-gradient"]


@pytest.mark.parametrize(
    ("clearing", "rules"), [("pass", ["stale-gradient"]), ("optimizer.zero_grad()", [])]
)
@pytest.mark.parametrize("is_reentrant", [True, False])
def test_a_checkpoint_runs_within_its_pass(is_reentrant, clearing, rules, tmp_path):
    loop = f"""
    from torch.utils.checkpoint import checkpoint
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for batch in loader:
        {clearing}
        checkpoint(net.head, net.body(batch["x"]), use_reentrant={is_reentrant}).sum().backward()
        optimizer.step()
    """
    assert explain_quickly(tmp_path, MODEL.format(cut="") + loop).rules == rules


DISTRIBUTED = """
    import torch.distributed as dist
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    wrapped = nn.parallel.DistributedDataParallel(net, gradient_as_bucket_view={is_a_view})
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for batch in loader:
        {clearing}
        with wrapped.no_sync():
            wrapped(**batch)["loss"].backward()
        wrapped(**batch)["loss"].backward()
        optimizer.step()
"""


@pytest.mark.parametrize("is_a_view", [True, False])
@pytest.mark.parametrize("clearing", ["pass", "optimizer.zero_grad()", "net.zero_grad(False)"])
def test_gradients_in_the_buckets_of_ddp(clearing, is_a_view, tmp_path):
    loop = DISTRIBUTED.format(clearing=clearing, is_a_view=is_a_view)
    run = explain_quickly(tmp_path, MODEL.format(cut="") + loop)
    assert (run.code, run.rules) == (0, ["stale-gradient"] * (clearing == "pass"))


def test_the_parameters_that_ddp_waits_for_are_named(tmp_path):
    loop = """
    import torch.distributed as dist
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    net.spare = nn.Linear(1, 1)
    wrapped = nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for batch in loader:
        optimizer.zero_grad()
        wrapped(**batch)["loss"].backward()
        optimizer.step()
    """
    (finding,) = explain_quickly(tmp_path, MODEL.format(cut="") + loop).alarms
    assert "spare.weight" in finding["message"]


@pytest.mark.parametrize(("mend", "rules"), [("pass", ["grad-cut"]), ("parts[0] = own", [])])
def test_all_gather_makes_a_term_a_constant(mend, rules, tmp_path):
    loop = f"""
    import torch.distributed as dist
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for batch in loader:
        own = net.body(batch["x"])
        parts = [torch.zeros_like(own)]
        dist.all_gather(parts, own)
        {mend}
        loss = net(**batch)["loss"] + torch.cat(parts).var()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    """
    assert explain_quickly(tmp_path, MODEL.format(cut="") + loop).rules == rules
