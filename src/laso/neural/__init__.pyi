from .distillation import distil
from .loss import search_loss
from .mistakes import Mistake
from .tagger import NeuralTagger

__all__ = ["Mistake", "NeuralTagger", "distil", "search_loss"]
