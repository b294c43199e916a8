"""Moved to `profiling.provisional`."""
