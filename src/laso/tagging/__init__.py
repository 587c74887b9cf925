"""Sequence taggers: compiled problems on the search engine, and their models."""
