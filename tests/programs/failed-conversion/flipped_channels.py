"""A flip in one function makes `from_numpy` raise in another. Its twin catches the error."""

import numpy as np
import torch


def to_rgb(image):
    return image[..., ::-1]


picture = to_rgb(np.zeros((4, 4, 3), dtype=np.uint8))
# --- faulty ---
tensor = torch.from_numpy(picture)  # <-
print("symptom:", tensor.shape != (4, 4, 3))
# --- innocent twin ---
try:
    tensor = torch.from_numpy(picture)
except ValueError:
    tensor = torch.from_numpy(picture.copy())
print("symptom:", tensor.shape != (4, 4, 3))
