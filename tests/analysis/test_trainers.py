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
