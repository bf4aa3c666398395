"""`np.asarray` of an image is read-only. `np.array` is not."""

import numpy as np
import torch
from PIL import Image

picture = Image.new("L", (4, 4), 9)


def spoilt(pixels):
    darker = torch.from_numpy(pixels).floor_divide_(2)  # <-
    return darker.max() == pixels.max() and not pixels.flags.writeable


# --- faulty ---
print("symptom:", bool(spoilt(np.asarray(picture))))
# --- innocent twin ---
print("symptom:", bool(spoilt(np.array(picture))))
