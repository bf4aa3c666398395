"""Calls into installed packages, seen from outside: what they change, and who uses that."""
