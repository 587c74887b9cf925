from .answers import Explanation, Labelling, Span
from .feature_tagger import FeatureTagger
from .tagger import Tagger

__all__ = ["Explanation", "FeatureTagger", "Labelling", "Span", "Tagger"]
