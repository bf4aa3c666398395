"""Watchpoints on bytes: after each line that could write, they are compared with a copy."""
