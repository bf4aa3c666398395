"""Rules about bytes that changed under a reference."""
