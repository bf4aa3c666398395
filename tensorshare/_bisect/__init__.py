"""Proves which sharing makes a program fail, by running it again with copies put in."""
