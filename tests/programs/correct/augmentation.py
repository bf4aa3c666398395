"""A dataset that augments copies, fills padded batches and caches what it decodes."""

import numpy as np
import torch


class Images(torch.utils.data.Dataset):
    def __init__(self):
        self.pixels = np.random.default_rng(0).integers(0, 255, (24, 6, 6), dtype=np.uint8)
        self.cache, self.ready = np.zeros((24, 6, 6), np.float32), np.zeros(24, bool)

    def __len__(self):
        return 24

    def __getitem__(self, i):
        if not self.ready[i]:
            slot = self.cache[i]
            slot[:] = self.pixels[i]
            slot /= 255
            self.ready[i] = True
        image = torch.from_numpy(self.cache[i][:, ::-1].copy())
        return erase(normalise(image))[: 3 + i % 3]


def normalise(image):
    image.sub_(0.5).div_(0.2)
    return image


def erase(image):
    image[1:3, 1:3] = 0
    return image


def collate(items):
    batch = items[0].new_full((len(items), 5, 6), -1)
    for item, row in zip(items, batch, strict=True):
        row[: len(item)].copy_(item)
    flat = batch.view(-1)
    flat[flat == -1] = 0
    return batch


def mixup(x):
    x.mul_(0.7).add_(x.roll(1, 0), alpha=0.3)
    return x


for epoch in range(4):
    for batch in torch.utils.data.DataLoader(Images(), 8, collate_fn=collate):
        mixed = mixup(batch)
        print(mixed.sum(), batch.shape)
