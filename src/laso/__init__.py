"""Search, and learning to search."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from laso._protocol.hashing import feature
from laso._protocol.marks import CompileError, compiled, interpreted
from laso._search.api import search
from laso._search.custom import QueueNode
from laso._search.result import Hypothesis, Result
from laso._search.strategies import (
    AStar,
    Beam,
    BestFirst,
    BestFirstBeam,
    BreadthFirst,
    DepthFirst,
    Exhaustive,
    Greedy,
)
from laso._search.tracing.trace import Trace

if TYPE_CHECKING:
    from laso._checking.api import check
    from laso._checking.report import Finding, Report
    from laso._learning.epochs import Epoch
    from laso._learning.learner import Learner
    from laso._learning.rules import ALMA, Perceptron
    from laso.decoding.api import decode, decode_batch
    from laso.decoding.constraints import (
        Allow,
        Ban,
        Constraint,
        MinLength,
        NoRepeat,
        OneOf,
        Require,
    )
    from laso.decoding.huggingface.decoder import TextDecoder
    from laso.decoding.models import BatchModel
    from laso.decoding.output import Output
    from laso.decoding.settings import DiverseBeam
    from laso.tagging.answers import Explanation, Labelling, Span
    from laso.tagging.feature_tagger import FeatureTagger
    from laso.tagging.tagger import Tagger

__version__ = "0.1.0"

__all__ = [
    "ALMA",
    "AStar",
    "Allow",
    "Ban",
    "BatchModel",
    "Beam",
    "BestFirst",
    "BestFirstBeam",
    "BreadthFirst",
    "CompileError",
    "Constraint",
    "DepthFirst",
    "DiverseBeam",
    "Epoch",
    "Exhaustive",
    "Explanation",
    "FeatureTagger",
    "Finding",
    "Greedy",
    "Hypothesis",
    "Labelling",
    "Learner",
    "MinLength",
    "NoRepeat",
    "OneOf",
    "Output",
    "Perceptron",
    "QueueNode",
    "Report",
    "Require",
    "Result",
    "Span",
    "Tagger",
    "TextDecoder",
    "Trace",
    "check",
    "compiled",
    "decode",
    "decode_batch",
    "feature",
    "interpreted",
    "search",
]

# Loaded on first use, so that `import laso` needs neither NumPy nor Numba.
_LAZY = {
    "check": "laso._checking.api",
    "Finding": "laso._checking.report",
    "Report": "laso._checking.report",
    "ALMA": "laso._learning.rules",
    "Epoch": "laso._learning.epochs",
    "Learner": "laso._learning.learner",
    "Perceptron": "laso._learning.rules",
    "Tagger": "laso.tagging.tagger",
    "FeatureTagger": "laso.tagging.feature_tagger",
    "Explanation": "laso.tagging.answers",
    "Labelling": "laso.tagging.answers",
    "Span": "laso.tagging.answers",
    "decode": "laso.decoding.api",
    "decode_batch": "laso.decoding.api",
    "Allow": "laso.decoding.constraints",
    "Ban": "laso.decoding.constraints",
    "Constraint": "laso.decoding.constraints",
    "MinLength": "laso.decoding.constraints",
    "NoRepeat": "laso.decoding.constraints",
    "OneOf": "laso.decoding.constraints",
    "Require": "laso.decoding.constraints",
    "TextDecoder": "laso.decoding.huggingface.decoder",
    "BatchModel": "laso.decoding.models",
    "Output": "laso.decoding.output",
    "DiverseBeam": "laso.decoding.settings",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'laso' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__
