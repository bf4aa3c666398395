"""An attack perturbs a detached alias of the clean batch. Its twin perturbs out of place."""

import torch
from torch import nn

model, images = nn.Linear(4, 1), torch.zeros(3, 4)


# --- faulty ---
def attack(x):
    adversarial = x.detach()
    adversarial += 0.1 * torch.ones_like(x)  # <-
    return adversarial


robust = model(attack(images))
clean = model(images)
print("symptom:", torch.equal(robust, clean))


# --- innocent twin ---
def attack(x):
    adversarial = x.detach()
    adversarial = adversarial + 0.1
    adversarial.clamp_(0, 1)
    return adversarial


robust = model(attack(images))
print("symptom:", torch.equal(robust, model(images)))
