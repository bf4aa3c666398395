"""Only one step, long after the loop has gone quiet, does not wait for its download."""

import torch

result = torch.zeros(8).pin_memory()


def wrong_steps(hasty):
    wrong = 0
    for step in range(700):
        value = torch.full((8,), float(step), device="cuda")
        if step == 650:
            torch.cuda._sleep(100_000_000)
        result.copy_(value, non_blocking=True)
        if step != hasty:
            torch.cuda.synchronize()
        wrong += result.max() != step  # <-
    return bool(wrong)


# --- faulty ---
print("symptom:", wrong_steps(650))

# --- innocent twin ---
print("symptom:", wrong_steps(None))
