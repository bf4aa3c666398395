"""Corners become sizes in the caller's boxes. Its twin rebinds the result to the same name."""

import numpy as np

boxes = np.array([[1.0, 1.0, 4.0, 5.0], [2.0, 2.0, 6.0, 6.0]])


def to_sizes(corners):
    out = np.asarray(corners)
    out[:, 2] = out[:, 2] - out[:, 0]  # <-
    return out


# --- faulty ---
exported = to_sizes(boxes).tolist()
widths = boxes[:, 2] - boxes[:, 0]
print("symptom:", widths[0] != 3)
# --- innocent twin ---
boxes = to_sizes(boxes)
exported = boxes.tolist()
print("symptom:", boxes[0, 2] != 3)
