from .loss import search_loss
from .mistakes import Mistake

__all__ = ["Mistake", "search_loss"]
