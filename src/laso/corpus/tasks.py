"""What a tagger can be asked to predict. A new task is an entry here, and its presets."""

from typing import NamedTuple

from laso._checks import one_of


class Task(NamedTuple):
    name: str
    layers: tuple[bool, ...]  # whether each layer of labels is of span tags; two layers at most
    chunks: bool = False  # where a file has both chunks and entities, which are wanted

    @property
    def paired(self) -> bool:
        """Whether a token's label is a pair, with a part for each layer."""
        return len(self.layers) > 1

    @property
    def predicts_pos(self) -> bool:
        """If so, a part of speech is no input."""
        return not all(self.layers)


TASKS = {
    task.name: task
    for task in (
        Task("chunk", (True,), chunks=True),
        Task("ner", (True,)),
        Task("pos", (False,)),
        Task("joint", (False, True), chunks=True),
    )
}


def task_named(name: object) -> Task:
    return TASKS[one_of("task", name, TASKS)]
