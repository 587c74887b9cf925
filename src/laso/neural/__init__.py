"""Networks that are trained inside the search. These need PyTorch."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
