"""Ranking links by degree-weighted typed paths, and the real paths behind a score."""
