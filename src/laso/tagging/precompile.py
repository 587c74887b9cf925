"""`laso.compile_taggers`: runs every kind of tagger once, on toy data, to fill the cache."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from laso._native.cache import NOWHERE, PORTABLE, writable_folder
from laso.tagging.feature_tagger import FeatureTagger
from laso.tagging.features.embeddings import Embeddings
from laso.tagging.features.vectors import Vectors
from laso.tagging.tagger import Tagger

_WORDS = ["The", "dog", "slept", "."]
_VECTORS = np.eye(len(_WORDS), dtype=np.float32)
_PLAIN = ["DT", "NN", "VBD", "."]
_SPANS = ["B-NP", "I-NP", "B-VP", "O"]
_LABELS: dict[str, list[Any]] = {
    "chunk": _SPANS,
    "ner": _SPANS,
    "pos": _PLAIN,
    "joint": list(zip(_PLAIN, _SPANS, strict=True)),
}


def compile_taggers() -> Path:
    """Compile all that the taggers run, so that no later process waits. Returns the code's folder.

    Call it, or run `laso compile`, when you build a container. It takes a few minutes. The code
    suits every CPU of this one's family, such as x86-64. Other users can run it, and need not be
    able to write to the folder. `NUMBA_CACHE_DIR` chooses another folder.
    """
    folder = writable_folder()
    if folder is None:
        raise PermissionError("no folder for compiled code can be written to: set NUMBA_CACHE_DIR")
    # Numba chooses its CPU once in a process, so this needs a new one.
    settings = {
        "NUMBA_CPU_NAME": PORTABLE[0],
        "NUMBA_CPU_FEATURES": PORTABLE[1],
        "NUMBA_DISABLE_JIT": "0",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-P", "-c", f"from {__name__} import _fill_cache; _fill_cache()"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode != 0 or NOWHERE in done.stderr:
        reason = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise ChildProcessError(f"compiling into {folder} failed: {reason}")
    return folder


def _fill_cache() -> None:
    for task, labels in _LABELS.items():
        _use(Tagger(task), _WORDS, labels)
    _use(Tagger("chunk", moves="chunk"), _WORDS, _SPANS)
    table = Embeddings(_WORDS, [False] * len(_WORDS), lambda a, b: _VECTORS[a:b], str)
    _use(Tagger("ner", vectors=Vectors.of(table)), _WORDS, _SPANS)
    _use(FeatureTagger(), [{"word": word, "length": len(word)} for word in _WORDS], _SPANS)


def _use(tagger: Tagger | FeatureTagger, sentence: list[Any], labels: list[Any]) -> None:
    sentences, gold = [sentence], [labels]
    tagger.fit(sentences, gold, dev=(sentences, gold)).partial_fit(sentences, gold)
    tagger.predict(sentences)
    tagger.predict(sentences, fixed=gold)
    tagger.predict_nbest(sentences, 2)
    tagger.predict_marginals(sentences)
    tagger.find_errors(sentences, gold)
    tagger.explain(sentence, 0)
