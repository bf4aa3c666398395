"""Rules about what will differ on another device."""
