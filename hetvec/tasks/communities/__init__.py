"""Communities from node vectors, and how good they are."""
