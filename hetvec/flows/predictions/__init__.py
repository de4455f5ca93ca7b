"""Classes, links and built graphs: what train, explain and build run."""
