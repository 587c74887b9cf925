from .answers import Explanation, Labelling, Span
from .feature_tagger import FeatureTagger
from .folders import TaggedFiles, tag_files
from .precompile import compile_taggers
from .tagger import Tagger

__all__ = [
    "Explanation",
    "FeatureTagger",
    "Labelling",
    "Span",
    "TaggedFiles",
    "Tagger",
    "compile_taggers",
    "tag_files",
]
