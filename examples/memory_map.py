"""A crop is normalised in place, and so is the image under it."""

import numpy as np
import torch

image = np.random.default_rng(0).uniform(0, 255, (8, 12)).astype(np.float32)
crop = torch.as_tensor(image[2:6, 3:9])
crop /= 255
features = crop.reshape(-1)
print(f"brightness {image.mean():.0f}")
