"""A function that fills the caller's dict also rectifies an array that came in it."""

import numpy as np

state = {"input": np.array([-1.0, 2.0, -3.0])}


# --- faulty ---
def forward(work):
    work["doubled"] = work["input"] * 2
    np.maximum(work["input"], 0, out=work["input"])  # <-
    return work["input"] + work["doubled"]


output = forward(state)
print("symptom:", state["input"].min() == 0)


# --- innocent twin ---
def forward(work):
    work["doubled"] = work["input"] * 2
    np.maximum(work["doubled"], 0, out=work["doubled"])
    return work["input"] + work["doubled"]


output = forward(state)
print("symptom:", state["input"].min() == 0, state["doubled"] - output)
