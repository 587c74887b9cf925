"""Compiled problems: what users write them with, and how Numba is taught their classes."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
