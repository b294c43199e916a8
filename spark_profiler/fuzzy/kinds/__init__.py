"""Kinds of value, such as phones and coordinates: how each is recognised, normalised, blocked and compared."""
