"""A JAX update returns the new array."""

import jax.numpy as jnp

counts = jnp.zeros(3)
# --- faulty ---
counts.at[1].add(1)  # <-
print("symptom:", counts.sum() == 0)
# --- innocent twin ---
counts = counts.at[1].add(1)
print("symptom:", counts.sum() == 0)
