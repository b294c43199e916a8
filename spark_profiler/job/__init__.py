"""Job files: a list of calls to the public API."""
