"""`fillna` returns a new table."""

import pandas as pd

table = pd.DataFrame({"a": [1.0, None]})
# --- faulty ---
table.fillna(0)  # <-
print("symptom:", table["a"].isna().any())
# --- innocent twin ---
table.fillna(0, inplace=True)
print("symptom:", table["a"].isna().any())
