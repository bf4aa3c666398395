"""An object keeps a tensor over the bytearray that it appends to."""

import numpy as np
import torch


class Recorder:
    def __init__(self):
        self.raw = bytearray(64)
        self.view = torch.frombuffer(self.raw, dtype=torch.uint8)
        self.address = self.view.data_ptr()


recorder = Recorder()
# --- faulty ---
recorder.raw += bytes(1_000_000)  # <-
recorder.view.max()
print("symptom:", np.frombuffer(recorder.raw, np.uint8).ctypes.data != recorder.view.data_ptr())
# --- innocent twin ---
recorder.raw[:4] = b"abcd"
print("symptom:", recorder.view.max().item() != ord("d"))
