"""What would happen on another device."""
