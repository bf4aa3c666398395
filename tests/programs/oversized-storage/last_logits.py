"""Only the last position's logits are wanted from each step."""

import torch


class Log:
    def __init__(self):
        self.rows = []


log = Log()
# --- faulty ---
for _ in range(8):
    logits = torch.randn(64, 1000)
    log.rows.append({"last": logits[-1].numpy()})  # <-
# --- innocent twin ---
for _ in range(8):
    logits = torch.randn(64, 1000)
    log.rows.append({"last": logits[-1].softmax(0).numpy()})
