"""Rewrites the user's code so that it can be observed, and caches the result."""
