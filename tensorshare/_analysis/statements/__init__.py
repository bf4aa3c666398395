"""Follows an inspected statement from probe to probe, and calls on the other parts."""
