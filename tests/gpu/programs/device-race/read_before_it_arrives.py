"""A download is read through NumPy at once. Its twin waits for an event."""

import torch


def download(value):
    scores = torch.full((256,), float(value), device="cuda")
    torch.cuda._sleep(100_000_000)
    return scores.to("cpu", non_blocking=True)


totals = []

# --- faulty ---
for step in range(1, 4):
    view = download(step).numpy()
    totals.append(float(view.mean()))  # <-
print("symptom:", totals != [1, 2, 3])

# --- innocent twin ---
for step in range(1, 4):
    view = download(step).numpy()
    torch.cuda.current_stream().record_event().synchronize()
    totals.append(float(view.mean()))
print("symptom:", totals != [1, 2, 3])
