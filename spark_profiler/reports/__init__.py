"""Profiles for people to read."""
