"""A decorator turns its arguments round, and passes them on with a star."""

import numpy as np


def channels_first(function):
    def wrapper(*args, **kwargs):
        turned = [np.moveaxis(argument, -1, 0) for argument in args]
        return function(*turned, **kwargs)

    return wrapper


image = np.ones((2, 2, 3))


# --- faulty ---
@channels_first
def brightness(channels):
    channels[0] -= 16  # <-
    return channels * 2


print("symptom:", brightness(image).sum() != brightness(image).sum())


# --- innocent twin ---
@channels_first
def brightness(channels):
    channels = channels.copy()
    channels[0] -= 16
    return channels * 2


print("symptom:", brightness(image).sum() != brightness(image).sum())
