"""Samples that depend on the rows and the seed alone."""
