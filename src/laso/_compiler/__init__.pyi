from .hashing import feature
from .marks import CompileError, compiled, interpreted

__all__ = ["CompileError", "compiled", "feature", "interpreted"]
