"""Classifying nodes by what their neighbourhoods hold."""
