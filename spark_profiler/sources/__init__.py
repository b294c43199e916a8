"""Opening a table so that one run reads one state of it. `registry.py` lists the class of each format."""
