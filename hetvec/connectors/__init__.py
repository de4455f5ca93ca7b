"""Ways in and out: Neo4j, files and data sets."""
