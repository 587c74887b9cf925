from .api import search
from .custom import QueueNode
from .result import Hypothesis, Result
from .strategies import (
    AStar,
    Beam,
    BestFirst,
    BestFirstBeam,
    BreadthFirst,
    DepthFirst,
    Exhaustive,
    Greedy,
)
from .tracing.trace import Trace

__all__ = [
    "AStar",
    "Beam",
    "BestFirst",
    "BestFirstBeam",
    "BreadthFirst",
    "DepthFirst",
    "Exhaustive",
    "Greedy",
    "Hypothesis",
    "QueueNode",
    "Result",
    "Trace",
    "search",
]
