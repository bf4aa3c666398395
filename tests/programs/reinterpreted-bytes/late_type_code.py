"""After thousands of float packets, doubles arrive."""

import array

import torch


def decode(packet):
    return torch.asarray(packet)  # <-


# --- faulty ---
sizes = set()
for step in range(6000):
    sizes.add(len(decode(array.array("f" if step < 4000 else "d", [1.0, 2.0]))))
print("symptom:", sizes != {2})
# --- innocent twin ---
sizes = set()
for step in range(6000):
    sizes.add(len(decode(array.array("f", [1.0, 2.0]))))
print("symptom:", sizes != {2})
