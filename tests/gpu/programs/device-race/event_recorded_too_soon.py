"""The event that is waited for was recorded before the copy."""

import torch

scores, arrived = torch.ones(256, device="cuda"), torch.cuda.Event()
host = {"scores": torch.zeros(256).pin_memory()}

# --- faulty ---
arrived.record()
torch.cuda._sleep(100_000_000)
host["scores"].copy_(scores, non_blocking=True)  # <-
while not arrived.query():
    pass
print("symptom:", host["scores"].tolist() != [1] * 256)

# --- innocent twin ---
torch.cuda._sleep(100_000_000)
host["scores"].copy_(scores, non_blocking=True)
arrived.record()
while not arrived.query():
    pass
print("symptom:", host["scores"].tolist() != [1] * 256)
