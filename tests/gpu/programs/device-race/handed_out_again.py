"""A side stream gets a freed block back, which the default stream has yet to read."""

import torch

side = torch.cuda.Stream()
batches = [torch.full((1024,), float(step)).pin_memory() for step in range(4)]


def mean_of(batch, is_recorded):
    with torch.cuda.stream(side):
        features = batch.to("cuda", non_blocking=True)  # <-
    torch.cuda.current_stream().wait_stream(side)
    if is_recorded:
        features.record_stream(torch.cuda.current_stream())
    torch.cuda._sleep(100_000_000)
    return features.mean()


# --- faulty ---
means = [mean_of(batch, False) for batch in batches]
print("symptom:", torch.stack(means).tolist() != [0, 1, 2, 3])

# --- innocent twin ---
means = [mean_of(batch, True) for batch in batches]
print("symptom:", torch.stack(means).tolist() != [0, 1, 2, 3])
