"""The perturbed batch is compared with a clean one that is itself. Its twin starts from a clone."""

import torch

clean = torch.zeros(4)


def attack(adversarial):
    for _ in range(5):
        adversarial += 0.1  # <-
        distance = (adversarial - clean).abs().max()
    print("symptom:", distance.item() == 0)


# --- faulty ---
attack(clean.detach())
# --- innocent twin ---
attack(clean.clone())
