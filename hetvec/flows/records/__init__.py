"""What records say of pairs, and which nodes are one thing: associate, changes and match."""
