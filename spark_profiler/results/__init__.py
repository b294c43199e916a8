"""The objects that the public functions return."""
