"""From a line of a profile to the rows behind it."""
