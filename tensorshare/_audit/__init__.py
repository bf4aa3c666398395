"""Calls seen from outside: what each did to the arrays of its caller."""
