"""Rules about a call or a write that does something other than it seems to."""
