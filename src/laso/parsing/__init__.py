"""A dependency parser: a compiled problem on the search engine, trained by LaSO."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
