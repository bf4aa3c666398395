"""A sampler records its state, and changes one coordinate at a time."""

import numpy as np

rng = np.random.default_rng(0)


def sample(record):
    state, chain = np.zeros(3), []
    for step in range(3000):
        state[step % 3] = rng.normal()
        if step % 100 == 0:
            chain.append(record(state))  # <-
    return np.vstack(chain)


# --- faulty ---
print("symptom:", sample(np.asarray).std(0).max() < 1e-9)
# --- innocent twin ---
print("symptom:", sample(np.array).std(0).max() < 1e-9)
