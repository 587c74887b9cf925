"""Annotated text: readers, tag schemes and metrics. Knows nothing of search."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
