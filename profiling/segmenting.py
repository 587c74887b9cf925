"""Splitting raw text: F1 beside the rules, and speed beside UDPipe 1's tokenizer.

    PYTHONPATH=benchmarks python profiling/segmenting.py [--dev] [english galician chinese]

UDPipe's tokenizer is trained only briefly, so it is timed and not scored: its network, and so its
speed, is that of a fully trained one. Times are CPU seconds, on one thread. Unlike the benchmarks,
this script looks inside laso.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from corpora import path_of
from measure import cpu_seconds, cpu_timed, in_turn, load_compiled_code, table

import laso
from laso._features import lookup
from laso.corpus.shown import split_texts
from laso.corpus.text import PARAGRAPH_END, RuleSegmenter, SplitText
from laso.metrics.raw import RawScores, Side
from laso.tagging.segmenter.model import LearnedSegmenter

# name: (files, the part that is scored, how many sentences make a paragraph if none are marked)
CORPORA = {
    "english": ("ud_english_ewt/en_ewt-ud-{}.conllu.gz", "test", None),
    "galician": ("ud_galician_treegal/gl_treegal-ud-{}.conllu", "test", 10),
    "chinese": ("uner_chinese/zh_gsdsimp-ud-{}.iob2", "dev", 10),
}
ROUNDS = 5
BRIEFLY = 50  # sentences for UDPipe to learn from


def texts_of(file: str) -> list[SplitText]:
    sentences = laso.read(path_of(file), "ner" if file.endswith("iob2") else "pos").sentences
    return list(filter(None, split_texts(sentences, sentences.texts(), "the benchmark")))


def scored(segmenter, texts: list[SplitText]) -> list[str]:
    gold, found, at = Side(), Side(), 0
    for each in texts:
        gold.add(at, each.text, each.segment, [])
        at += len(each.text + each.after)
    for segment in segmenter.split(text := joined(texts)):
        found.add(0, text, segment, [])
    scores = RawScores(gold, found, (True,), splits=True)
    return [f"{figure:.2f}" for figure in (scores.tokens, scores.words, scores.sentences)]


def joined(texts: list[SplitText]) -> str:
    return "".join(each.text + each.after for each in texts)


def udpipe_tokenizer(texts: list[SplitText]):
    from ufal import udpipe

    sentences = udpipe.Sentences()
    for text, segment, _ in texts[:BRIEFLY]:
        sentence = udpipe.Sentence()
        for start, end in dict.fromkeys(segment.offsets):
            sentence.addWord(text[start:end]).setSpaceAfter(text[end : end + 1] in ("", " "))
        sentences.append(sentence)
    options = "epochs=1", "none", "none"
    data = udpipe.Trainer.train("morphodita_parsito", sentences, udpipe.Sentences(), *options)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(
            data if isinstance(data, bytes) else data.encode("utf-8", "surrogateescape")
        )
        model = udpipe.Model.load(str(path))

    def split(text: str) -> None:
        """Its words stay in C++, which favours it."""
        tokenizer, sentence = model.newTokenizer(model.DEFAULT), udpipe.Sentence()
        tokenizer.setText(text)
        while tokenizer.nextSentence(sentence):
            pass

    return split


def seconds_afresh(data: bytes, text: str) -> float:
    """With nothing remembered of the text's words from an earlier round."""
    segmenter = LearnedSegmenter.from_bytes(data)
    lookup._fingerprint.cache_clear()
    list(segmenter.split("."))
    return cpu_seconds(lambda: list(segmenter.split(text)))


def rows(name: str, *, dev: bool) -> list[list[str]]:
    files, part, paragraph = CORPORA[name]
    train = texts_of(files.format("train"))
    if dev and name == "galician":  # which has no dev set
        train, test = train[:450], train[450:]
    else:
        test = texts_of(files.format("dev" if dev else part))
    if paragraph:
        test = [
            each._replace(after=PARAGRAPH_END) if number % paragraph == 0 else each
            for number, each in enumerate(test, 1)
        ]
    segmenter, training = cpu_timed(LearnedSegmenter.train, train, seed=0)
    data, text = segmenter.to_bytes(), joined(test)
    rules = RuleSegmenter(language="en")
    jobs = {
        "laso": partial(seconds_afresh, data, text),
        "rules": partial(cpu_seconds, lambda: list(rules.split(text))),
        "udpipe": partial(cpu_seconds, udpipe_tokenizer(train), text),
    }
    seconds = in_turn(jobs, lambda job: job(), ROUNDS)
    speeds = {
        key: [f"{len(text) / own:,.0f}", f"{seconds['udpipe'] / own:.1f}x"]
        for key, own in seconds.items()
    }
    costs = f"{training:.1f}", f"{len(data) / 1e6:.1f}"
    return [
        [f"{name.title()}, learned", *scored(segmenter, test), *speeds["laso"], *costs],
        ["by rule", *scored(rules, test), *speeds["rules"], "", ""],
        ["UDPipe 1", "", "", "", *speeds["udpipe"], "", ""],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="*", default=list(CORPORA))
    parser.add_argument("--dev", action="store_true", help="leave the test sets alone")
    options = parser.parse_args()
    load_compiled_code()
    header = ["", "Tokens", "Words", "Sentences", "Characters/s", "Speed", "Training, s", "MB"]
    found = [row for name in options.corpora for row in rows(name, dev=options.dev)]
    table("Splitting text", header, found)


if __name__ == "__main__":
    main()
