"""Objectives that pre-train an encoder without labels."""
