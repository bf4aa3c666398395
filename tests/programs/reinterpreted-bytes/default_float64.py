"""`frombuffer` assumes float64. Its twin looks at the bits on purpose."""

import array

import numpy as np

samples = array.array("f", [1.0, 2.0, 3.0, 4.0])


# --- faulty ---
def as_array(buffer):
    return np.frombuffer(buffer)  # <-


print("symptom:", len(as_array(samples)) != 4)
# --- innocent twin ---
bits = np.frombuffer(samples, dtype=np.uint32)
print("symptom:", bits[0] != 0x3F800000)
