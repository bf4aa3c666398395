"""Every entry of a trail is the one position array. Its twin keeps a registry of live buffers."""

import numpy as np

position = np.zeros(3)
# --- faulty ---
trail = []
for step in range(20):
    position += 1
    trail.append(position)  # <-
path = np.array(trail)
print("symptom:", path[0, 0] == path[-1, 0])
# --- innocent twin ---
registry = {"position": position}
seen = []
for step in range(20):
    position += 1
    seen.append(registry["position"].sum())
print("symptom:", seen[0] == seen[-1])
