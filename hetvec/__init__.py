"""Vectors and ranked, explained predictions for the graph you already have in Neo4j."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
