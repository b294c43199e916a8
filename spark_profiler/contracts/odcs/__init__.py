"""Data contracts in version 3 of the Open Data Contract Standard (ODCS)."""
