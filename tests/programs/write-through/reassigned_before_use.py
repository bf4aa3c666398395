"""A conversion with nothing to do gives a name its own bytes, after another call changed them."""

import numpy as np

colour = np.array([3.0, 4.0])


def polar(point):
    point[0] = np.hypot(point[0], point[1])  # <-
    return point * 1


# --- faulty ---
def as_polar(point):
    converted = point
    point = converted
    return polar(point)


print("symptom:", as_polar(colour)[0] != as_polar(colour)[0])


# --- innocent twin ---
def as_polar(point):
    converted = point.copy()
    point = converted
    return polar(point)


print("symptom:", as_polar(colour)[0] != as_polar(colour)[0])
