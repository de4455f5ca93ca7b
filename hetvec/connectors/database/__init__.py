"""Reading from and loading into a Neo4j database."""
