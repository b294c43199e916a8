"""Moved to `profiling.mergeable`."""
