"""Text to numbers, dates and booleans without loss, on Arrow arrays."""
