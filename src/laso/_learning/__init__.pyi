from .epochs import Epoch
from .learner import Learner
from .rules import ALMA, Perceptron

__all__ = ["ALMA", "Epoch", "Learner", "Perceptron"]
