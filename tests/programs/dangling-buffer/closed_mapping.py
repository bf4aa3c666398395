"""A helper closes the mapping that its result lies in. Its twin copies first."""

import mmap

import torch


# --- faulty ---
def load():
    region = mmap.mmap(-1, 1 << 20)
    values = torch.frombuffer(region, dtype=torch.float32)
    region.close()  # <-
    return values


print("symptom:", not load().untyped_storage().resizable())  # it does not own its memory


# --- innocent twin ---
def load():
    region = mmap.mmap(-1, 1 << 20)
    values = torch.frombuffer(region, dtype=torch.float32).clone()
    region.close()
    return values


print("symptom:", not load().untyped_storage().resizable())
