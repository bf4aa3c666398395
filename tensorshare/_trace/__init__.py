"""The records that the analysis makes of a run, and the rules read. None holds a live object."""
