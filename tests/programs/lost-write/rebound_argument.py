import numpy as np


# --- faulty ---
def darken(image, amount):
    """Darken an image in place, and return it."""
    image = image - amount  # <-
    return image


photo = np.ones((2, 2))
darken(photo, 0.25)
print("symptom:", photo.max() == 1)


# --- innocent twin ---
def darken(image, amount):
    """Darken an image in place, and return it."""
    image -= amount
    return image


photo = np.ones((2, 2))
darken(photo, 0.25)
print("symptom:", photo.max() == 1)
