from .api import decode, decode_batch
from .constraints.base import Allow, Ban, Constraint, MinLength, NoRepeat, OneOf, Require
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
    "MinLength",
    "NoRepeat",
    "OneOf",
    "Output",
    "Require",
    "TextDecoder",
    "decode",
    "decode_batch",
]
