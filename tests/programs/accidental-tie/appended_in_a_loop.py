"""The layer is made before the loop. Its twin makes it inside."""

from torch import nn

layers = nn.ModuleList()
# --- faulty ---
layer = nn.Linear(2, 2)
for _ in range(3):
    layers.append(layer)  # <-
print("symptom:", layers[0] is layers[1])
# --- innocent twin ---
for _ in range(3):
    layer = nn.Linear(2, 2)
    layers.append(layer)
print("symptom:", layers[0] is layers[1])
