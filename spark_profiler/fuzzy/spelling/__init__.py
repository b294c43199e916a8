"""The known value that a text misspells, if any."""
