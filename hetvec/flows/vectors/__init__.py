"""The steps that fit, judge, publish and refresh vectors."""
