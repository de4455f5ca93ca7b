"""Vectors and predictions back into Neo4j, safely, and the queries that read them."""
