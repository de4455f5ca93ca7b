"""Groups of nodes and the words that describe them: what cluster and facets run."""
