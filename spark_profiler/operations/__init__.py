"""The operations. Each is declared once, as a Struct, which the API calls, a job file holds and a command builds.

These modules load without pyspark, so that a job can be checked and `--help` shown at once. They import what needs
Spark inside `execute`.
"""
