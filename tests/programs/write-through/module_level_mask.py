"""A module-level template is edited for each call. Its twin edits a repeat of it."""

import torch

TEMPLATE = torch.ones(1, 6)


# --- faulty ---
def mask_for(length):
    mask = TEMPLATE.reshape(6)
    mask[length:] = 0  # <-
    return mask


counts = [mask_for(n).sum().item() for n in (4, 2, 5)]
print("symptom:", counts != [4, 2, 5])


# --- innocent twin ---
def mask_for(length):
    mask = TEMPLATE.repeat(1, 1)[0]
    mask[length:] = 0
    return mask


counts = [mask_for(n).sum().item() for n in (4, 2, 5)]
print("symptom:", counts != [4, 2, 5])
