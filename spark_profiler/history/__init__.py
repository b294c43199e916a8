"""Profiles over time: merged, brought up to date from new files, and compared."""
