"""Logits are rescaled in place for each temperature. Its twin rescales fresh ones."""

import torch

logits = torch.tensor([1.0, 2.0, 3.0])


def probabilities(scores, temperature):
    scores /= temperature  # <-
    return scores.softmax(0)


# --- faulty ---
tops = [probabilities(logits, 0.5).max().item() for _ in range(3)]
print("symptom:", len(set(tops)) > 1)
# --- innocent twin ---
tops = [probabilities(logits * 1, 0.5).max().item() for _ in range(3)]
print("symptom:", len(set(tops)) > 1)
