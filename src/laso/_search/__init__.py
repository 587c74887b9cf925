"""The search engine: one loop, and the enqueue policies that make it each strategy."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
