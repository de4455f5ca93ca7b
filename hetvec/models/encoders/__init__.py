"""The classic graph networks as methods. Their layers are in `gnn`."""
