"""`laso.check`: walks a problem's states, and finds broken promises."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
