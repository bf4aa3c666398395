"""A pinned buffer is refilled during its upload. A pageable one may be."""

import torch


def means_through(staging):
    staged, means = staging.numpy(), []
    for step in range(4):
        staged[:] = step  # <-
        torch.cuda._sleep(100_000_000)
        means.append(staging.to("cuda", non_blocking=True).mean())
    return torch.stack(means).tolist()


# --- faulty ---
print("symptom:", means_through(torch.empty(256).pin_memory()) != [0, 1, 2, 3])

# --- innocent twin ---
print("symptom:", means_through(torch.empty(256)) != [0, 1, 2, 3])
