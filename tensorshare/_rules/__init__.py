"""One rule a file. Each reads evidence, and has a page of the same name in `pages/`."""
