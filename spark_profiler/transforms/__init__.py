"""The everyday steps of a data flow. Each accounts for every input row."""
