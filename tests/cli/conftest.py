import pytest
import toy
from running import run


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with a model for each task, "words" for chunks from words alone, and their data."""
    folder = tmp_path_factory.mktemp("models")
    (folder / "train").write_text(toy.as_text(*toy.corpus(150)), "utf-8")
    (folder / "noisy").write_text(toy.as_text(*toy.corpus(30, seed=2, noise=0.3)), "utf-8")
    for task in ("chunk", "pos", "joint"):
        run("train", folder / "train", "-o", folder / task, "--task", task)
    run("train", folder / "train", "-o", folder / "words", "--columns", "1")
    return folder
