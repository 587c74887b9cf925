from .documents import ParsedDocument
from .parser import Analysis, Parser, ParseScores

__all__ = ["Analysis", "ParseScores", "ParsedDocument", "Parser"]
