"""Shadow memory: allocations, their tags and writes, and the divergences between them."""
