"""The kinds of profile. Each is one file with its request and its result, and has a line in `registry`."""
