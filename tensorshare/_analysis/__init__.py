"""Turns what the probes see into records, and tells the rules."""
