"""An item's boxes are rescaled at each fetch. Its twin rescales a new array."""

import numpy as np
import torch


class Boxes(torch.utils.data.Dataset):
    def __init__(self):
        self.items = [{"boxes": np.full((2, 4), 64.0)} for _ in range(40)]

    def __len__(self):
        return len(self.items)


def epochs(dataset):
    loader = torch.utils.data.DataLoader(dataset, batch_size=8, shuffle=True)
    return {sum(batch.sum().item() for batch in loader) for _ in range(3)}


# --- faulty ---
class Scaled(Boxes):
    def __getitem__(self, i):
        boxes = self.items[i]["boxes"]
        boxes[:, 2:] /= 2  # <-
        return torch.tensor(boxes)


print("symptom:", len(epochs(Scaled())) > 1)


# --- innocent twin ---
class Scaled(Boxes):
    def __getitem__(self, i):
        boxes = np.array(self.items[i]["boxes"])
        boxes[:, 2:] /= 2
        return torch.tensor(boxes)


print("symptom:", len(epochs(Scaled())) > 1)
