"""An `array.array` grows under a tensor. Its twin takes the view last."""

import array

import torch

readings = array.array("f", [1.0] * 8)
# --- faulty ---
window = torch.frombuffer(readings, dtype=torch.float32)
readings.extend([2.0] * 100_000)  # <-
window.sum()
print("symptom:", window.data_ptr() != readings.buffer_info()[0])
# --- innocent twin ---
readings.extend([2.0] * 100_000)
window = torch.frombuffer(readings, dtype=torch.float32)
window.sum()
print("symptom:", window.data_ptr() != readings.buffer_info()[0])
