"""A method finds the item that each fetch then fades. Its twin fades a new array."""

import numpy as np
import torch


class Clips(torch.utils.data.Dataset):
    def __init__(self):
        self.clips = [np.full(8, 64.0) for _ in range(40)]

    def __len__(self):
        return len(self.clips)

    def load(self, i):
        return self.clips[i]


def epochs(dataset):
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(dataset, batch_size=8, shuffle=True)
    return {sum(batch.sum().item() for batch in loader) for _ in range(3)}


# --- faulty ---
class Faded(Clips):
    def __getitem__(self, i):
        clip = self.load(i)
        clip *= 0.5  # <-
        return torch.tensor(clip)


print("symptom:", len(epochs(Faded())) > 1)


# --- innocent twin ---
class Faded(Clips):
    def __getitem__(self, i):
        clip = self.load(i).copy()
        clip *= 0.5
        return torch.tensor(clip)


print("symptom:", len(epochs(Faded())) > 1)
