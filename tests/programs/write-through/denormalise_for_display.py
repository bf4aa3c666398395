"""A loop over channels undoes normalisation in the batch itself."""

import torch
from torch import nn

batch, model = torch.zeros(2, 3, 4), nn.Linear(4, 1)


def picture(image):
    for channel, mean in zip(image, (0.4, 0.5, 0.6), strict=True):
        channel.mul_(0.2).add_(mean)  # <-
    return (image * 255).byte()


# --- faulty ---
shown = picture(batch[0])
scores = model(batch)
print("symptom:", batch.sum().item() != 0)
# --- innocent twin ---
scores = model(batch)
shown = picture(batch[0].clone())
print("symptom:", batch.sum().item() != 0)
