"""Known classes spread along edges, with no features and no network."""
