"""What the learner asks of a problem, beyond what search does."""

from abc import abstractmethod

from laso._learning.weights import Delta
from laso._search.nodes import Node
from laso._search.space import Space


class LearnableSpace(Space):
    """Marks its moves y-good or not, and adds `weights · features` to their scores."""

    @abstractmethod
    def features(self, parent: Node, node: Node, delta: Delta, times: float) -> None:
        """Add the features of the move into `node`, that many times, to `delta`."""

    def weight_index(self, feature: int) -> int:
        """Where the weight is of a feature that `features` named, or NONE if there is no room."""
        return feature

    @abstractmethod
    def gain(self, parent: Node, node: Node) -> float:
        """The score of the move into `node`, under the weights as they are now."""
