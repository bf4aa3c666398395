"""Other calls show that a download has ended, and some uses need not know."""

import torch

x = torch.ones(64, 64, device="cuda")
pageable, kept = torch.zeros(64), []
for _ in range(3):
    rows = x.sum(0).to("cpu", non_blocking=True)
    kept.append(rows[:4].numpy())
    print(rows.shape, len(rows), torch.zeros_like(rows).sum(), torch.ones(64).view_as(rows).sum())
    if x.max().item() > 0:
        print(rows.sum())
    columns = x.sum(1).to("cpu", non_blocking=True)
    while not torch.cuda.current_stream().query():
        pass
    print(columns.sum())
    lowest = x.amin(1).to("cpu", non_blocking=True)
    pageable.copy_(x[0], non_blocking=True)  # which has to wait, since it is not pinned
    print(lowest.sum(), pageable.sum())
