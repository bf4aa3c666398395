"""Downloads that a later `item()` or `query()` has shown to be over."""

import torch

torch.manual_seed(0)
x = torch.randn(2048, 2048, device="cuda")
for _ in range(5):
    y = x @ x
    rows = y.sum(0).to("cpu", non_blocking=True)
    if y.max().item() > 0:
        print(rows.shape, bool(rows.isfinite().all()))
    columns = y.sum(1).to("cpu", non_blocking=True)
    print(columns.shape, columns.dtype)
    done = torch.cuda.Event()
    done.record()
    while not done.query():
        pass
    print(torch.equal(columns, y.sum(1).cpu()))
