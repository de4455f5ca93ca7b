"""Random walks, skip-gram, and the methods built from them."""
