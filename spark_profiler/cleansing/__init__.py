"""Removing the dirt that profiles find."""
