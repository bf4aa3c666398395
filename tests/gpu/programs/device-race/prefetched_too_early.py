"""A batch is used before its stream has uploaded it."""

import torch

side = torch.cuda.Stream()
batches = [torch.full((256,), step + 1.0).pin_memory() for step in range(3)]
torch.zeros(256, device="cuda").min().item()


def fetch(batch):
    with torch.cuda.stream(side):
        torch.cuda._sleep(100_000_000)
        fetched = batch.cuda(non_blocking=True)
    fetched.record_stream(torch.cuda.current_stream())
    return fetched


lowest = []

# --- faulty ---
for batch in batches:
    lowest.append(fetch(batch).min())  # <-
print("symptom:", torch.stack(lowest).tolist() != [1, 2, 3])

# --- innocent twin ---
for batch in batches:
    fetched = fetch(batch)
    torch.cuda.current_stream().wait_stream(side)
    lowest.append(fetched.min())
print("symptom:", torch.stack(lowest).tolist() != [1, 2, 3])
