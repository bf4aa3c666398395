"""CuPy centres an image that its caller goes on to use."""

import cupy as cp
import torch


# --- faulty ---
def noise_level(image):
    pixels = cp.asarray(image)
    pixels -= pixels.mean()  # <-
    return float(pixels.std())


torch.manual_seed(0)
image = torch.rand(128, 128, device="cuda") + 1
level = noise_level(image)
print("symptom:", image.mean().item() < 1)


# --- innocent twin ---
def noise_level(image):
    pixels = cp.array(image)
    pixels -= pixels.mean()
    return float(pixels.std())


torch.manual_seed(0)
image = torch.rand(128, 128, device="cuda") + 1
level = noise_level(image)
print("symptom:", image.mean().item() < 1)
