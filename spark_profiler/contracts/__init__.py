"""Rules for other tools: dbt tests, Delta constraints, Lakeflow expectations, and ODCS contracts in and out."""
