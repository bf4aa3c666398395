"""A patch is blanked in the stored image at each fetch. Its twin casts, and so copies."""

import torch


class Store:
    def __init__(self, dtype):
        self.images = torch.ones(10, 8, 8, dtype=dtype)

    def sample(self, i, corner):
        image = self.images[i].float()
        image[corner : corner + 2, corner : corner + 2] = 0  # <-
        return image


def run(store):
    means = [store.sample(i, epoch).mean().item() for epoch in range(4) for i in range(10)]
    print("symptom:", means[0] != means[-1])


# --- faulty ---
run(Store(torch.float32))
# --- innocent twin ---
run(Store(torch.uint8))
