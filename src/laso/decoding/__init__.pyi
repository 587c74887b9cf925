from .api import decode, decode_batch
from .constraints.base import Allow, Ban, Constraint, Matcher, MinLength, NoRepeat, Require
from .constraints.catalogue import OneOf
from .ensemble import Ensemble
from .huggingface.decoder import TextDecoder
from .models import BatchModel
from .output import Output
from .settings import DiverseBeam

__all__ = [
    "Allow",
    "Ban",
    "BatchModel",
    "Constraint",
    "DiverseBeam",
    "Ensemble",
    "Matcher",
    "MinLength",
    "NoRepeat",
    "OneOf",
    "Output",
    "Require",
    "TextDecoder",
    "decode",
    "decode_batch",
]
