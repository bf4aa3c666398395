"""The report as plain JSON values, merging, and one renderer for each format."""
