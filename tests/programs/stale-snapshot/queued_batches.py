"""A producer queues one staging buffer again and again. Its twin drains the queue each time."""

import queue

import numpy as np

staging, waiting, seen = np.zeros(4), queue.Queue(), []
# --- faulty ---
for step in range(5):
    staging[:] = step
    waiting.put(staging)  # <-
while not waiting.empty():
    seen.append(waiting.get().sum())
print("symptom:", len(set(seen)) == 1)
# --- innocent twin ---
for step in range(5):
    staging[:] = step
    waiting.put(staging)
    seen.append(waiting.get().sum())
print("symptom:", len(set(seen)) == 1)
