"""Edits to the user's source: proposing them, proving them and applying them."""
