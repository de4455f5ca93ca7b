"""The managed Neo4j server, which needs neither Docker nor an installed Java."""
