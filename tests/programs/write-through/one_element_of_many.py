import numpy as np

readings = np.ones(50_000)
readings[31_337] = -5


# --- faulty ---
def level(values):
    np.maximum(values, 0, out=values)  # <-
    return values * 10


level(readings)
print("symptom:", readings.min() == 0)


# --- innocent twin ---
def level(values):
    values = np.maximum(values, 0)
    return values * 10


level(readings)
print("symptom:", readings.min() == 0)
