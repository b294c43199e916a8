"""The kinds of profile, each in one file with its request and its result."""
