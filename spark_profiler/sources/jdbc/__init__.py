"""Tables and queries of a database, through JDBC."""
