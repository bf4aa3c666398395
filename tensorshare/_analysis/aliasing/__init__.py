"""Names, containers, reads and writes: what goes into shadow memory."""
