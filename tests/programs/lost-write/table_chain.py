"""Chained assignment in pandas. Its twin edits a selection that it goes on to use."""

import pandas as pd

table = pd.DataFrame({"age": [10.0, 200.0, 30.0], "kind": [1, 2, 3]})
# --- faulty ---
table["age"][table["age"] > 120] = 0.0  # <-
print("symptom:", table["age"].max() > 120)
# --- innocent twin ---
ages = table["age"]
ages[ages > 120] = 0.0
print("symptom:", ages.max() > 120)
