from .document import Document, TextSpan
from .evaluation import evaluate, span_f1, spans_of
from .io import Corpus, convert, read, stream, write
from .metrics import LabelScores, Scores

__all__ = [
    "Corpus",
    "Document",
    "LabelScores",
    "Scores",
    "TextSpan",
    "convert",
    "evaluate",
    "read",
    "span_f1",
    "spans_of",
    "stream",
    "write",
]
