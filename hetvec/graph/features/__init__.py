"""Node properties as numbers that a model can read, and the times of nodes and edges."""
