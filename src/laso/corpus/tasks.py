"""What a model can be asked to predict. A tagger's task is an entry here, and its presets."""

from typing import NamedTuple

from laso._checks import one_of


class Task(NamedTuple):
    name: str
    layers: tuple[bool, ...]  # whether each layer of labels is of span tags; a tagger has 1 or 2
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


class Analysis(NamedTuple):
    """What a treebank says of a word, or a `Parser` finds. None is a field that is not there.

    Attributes:
        lemma: Its dictionary form.
        upos: Its part of speech, such as "NOUN".
        feats: Its features, such as "Case=Nom|Number=Sing", or "_" if it has none.
        head: The number of the word that it depends on, counted from 1; 0 for the root.
        deprel: Its relation to that word, such as "nsubj" or "nmod:poss".
    """

    lemma: str | None = None
    upos: str | None = None
    feats: str | None = None
    head: int | None = None
    deprel: str | None = None


PARSE = Task("parse", (False,) * len(Analysis._fields))


def any_task_named(name: object) -> Task:
    """A tagger's task, or the parser's."""
    return TASKS.get(one_of("task", name, [*TASKS, PARSE.name]), PARSE)
