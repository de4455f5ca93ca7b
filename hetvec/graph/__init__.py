"""The typed graph, its folder format, features and PyG conversion."""
