"""The host fills one half of a pinned buffer while the other is uploaded."""

import torch

staging = torch.empty(2, 256).pin_memory()
sent = [torch.cuda.Event(), torch.cuda.Event()]
total = torch.zeros((), device="cuda")
for step in range(40):
    sent[step % 2].synchronize()
    staging[step % 2] = step
    total += staging[step % 2].to("cuda", non_blocking=True).mean()
    sent[step % 2].record()
print(total.item())
