"""A corner of each large frame is kept. Its twin keeps every row of one array."""

import numpy as np

# --- faulty ---
corners = []
for _ in range(6):
    frame = np.ones((500, 500))
    corners.append(frame[:4, :4])  # <-
print("symptom:", corners[0].base is not None)
# --- innocent twin ---
frame, rows = np.ones((500, 500)), []
for i in range(500):
    rows.append(frame[i])
print("symptom:", rows[0].base is not frame)
