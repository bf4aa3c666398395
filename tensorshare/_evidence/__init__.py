"""What was seen of the running program, as plain values that rules read."""
