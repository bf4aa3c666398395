"""Results of different lengths are all cut from one padded buffer. Its twin copies each."""

import torch

padded, index = torch.zeros(8), {}


def encode(length):
    padded.fill_(length)
    return padded[:length]


# --- faulty ---
for length in (3, 8, 5):
    index[length] = encode(length)  # <-
print("symptom:", [int(vector.mean()) for vector in index.values()] != [3, 8, 5])

# --- innocent twin ---
for length in (3, 8, 5):
    index[length] = encode(length).clone()
print("symptom:", [int(vector.mean()) for vector in index.values()] != [3, 8, 5])
