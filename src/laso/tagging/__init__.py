"""Sequence taggers: compiled problems on the search engine, and their models."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
