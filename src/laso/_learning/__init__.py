"""Learning as search optimization: the weights, the update rules and when to apply them."""

from laso._lazy import attach

__getattr__, __dir__, __all__ = attach(__name__, __file__)
