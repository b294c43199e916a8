"""Repair of cells from the evidence in the rest of the table."""
