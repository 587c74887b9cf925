"""The parser on UD English EWT: beside UDPipe 1, and by beam width and update rule.

    python benchmarks/parsing.py train laso ewt.laso
    python benchmarks/parsing.py train udpipe ewt.udpipe
    python benchmarks/parsing.py test ewt.laso ewt.udpipe
    python benchmarks/parsing.py raw ewt.laso
    python benchmarks/parsing.py search

`--every N` trains on every Nth sentence. Times are CPU seconds, on one thread.
"""

import argparse
import gzip
import os
import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean

from measure import cpu_seconds, cpu_timed, in_turn, peak_mb, table

import laso

FIGURES = ("upos", "feats", "lemma", "uas", "las")
SEEDS = range(3)
ROUNDS = 5
SEARCHES = {
    "Beam 1": {"beam": 1},
    "Beam 2": {"beam": 2},
    "Beam 4": {"beam": 4},
    "Beam 8": {"beam": 8},
    "Beam 4, ALMA": {"beam": 4, "update": "alma"},
    "Beam 4, early update": {"beam": 4, "when": "early"},
    "Beam 4, max-violation": {"beam": 4, "when": "max-violation"},
}


def treebank(part: str, folder: Path, every: int = 1) -> Path:
    """A plain file, since UDPipe reads no other."""
    packed = Path(os.environ.get("LASO_DATA", ""), f"ud_english_ewt/en_ewt-ud-{part}.conllu.gz")
    if not packed.is_file():
        sys.exit(f"set LASO_DATA to a folder that holds ud_english_ewt/{packed.name}")
    sentences = gzip.decompress(packed.read_bytes()).strip().split(b"\n\n")[::every]
    (path := folder / f"{part}.conllu").write_bytes(b"\n\n".join([*sentences, b""]))
    return path


def compile_parser() -> None:
    """Keep compilation, and loading its result, out of the timings."""
    words = [laso.Analysis("go", "VERB", "_", 0, "root"), laso.Analysis("!", "X", "_", 1, "punct")]
    laso.Parser().fit([["Go", "!"]], [words]).predict([["Stop"]])


def train_laso(source: Path, model: Path) -> None:
    laso.Parser().fit(*laso.read(source, task="parse")).save(model)


def train_udpipe(source: Path, model: Path) -> None:
    """One pass of its tagger and one of its parser. Its defaults are 20 and 10."""
    from ufal import udpipe

    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(source.read_text("utf-8"))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.append(sentence)
    options = "none", "iterations=1", "iterations=1"
    data = udpipe.Trainer.train("morphodita_parsito", sentences, udpipe.Sentences(), *options)
    model.write_bytes(data if isinstance(data, bytes) else data.encode("utf-8", "surrogateescape"))


def tagger_of(model: Path):
    """A function that fills in one CoNLL-U file and writes another."""
    if model.suffix != ".udpipe":
        return laso.Parser.load(model).tag_file
    from ufal import udpipe

    loaded = udpipe.Model.load(str(model))

    def tag_file(source: Path, output: Path) -> None:
        steps = udpipe.Pipeline.DEFAULT, udpipe.Pipeline.DEFAULT
        pipeline = udpipe.Pipeline(loaded, "conllu", *steps, "conllu")
        output.write_text(pipeline.process(source.read_text("utf-8")), "utf-8")

    return tag_file


def train(options: argparse.Namespace, folder: Path) -> None:
    source = treebank("train", folder, options.every)
    if options.system == "laso":
        compile_parser()
    job = {"laso": train_laso, "udpipe": train_udpipe}[options.system]
    seconds, size = cpu_seconds(job, source, options.model), options.model.stat().st_size / 1e6
    print(f"{options.model.name}: {seconds:.0f} s, {peak_mb():.0f} MB of memory, {size:.1f} MB")


def test(options: argparse.Namespace, folder: Path) -> None:
    gold, rows = treebank(options.part, folder), []
    (first := folder / "first.conllu").write_text("1\tGo" + "\t_" * 8 + "\n\n")
    taggers = {model: tagger_of(model) for model in options.models}
    outputs = {model: folder / f"found{number}.conllu" for number, model in enumerate(taggers)}
    for model, tag_file in taggers.items():
        tag_file(first, outputs[model])
    jobs = {model: partial(tag_file, gold, outputs[model]) for model, tag_file in taggers.items()}
    for model, seconds in in_turn(jobs, cpu_seconds, ROUNDS).items():
        scores = laso.evaluate(gold, outputs[model], task="parse").as_dict()
        figures = (f"{scores[name]:.2f}" for name in FIGURES)
        rows.append([model.name, *figures, f"{scores['tokens'] / seconds:,.0f}"])
    table(f"EWT {options.part}", ["", "UPOS", "FEATS", "Lemmas", "UAS", "LAS", "Words/s"], rows)


def raw(options: argparse.Namespace, folder: Path) -> None:
    """From plain text, a paragraph at a time, beside the same model on the gold words."""
    parser, source = laso.Parser.load(options.model), treebank(options.part, folder)
    parts = re.split(r"^# new(?:par|doc).*", source.read_text("utf-8"), flags=re.M)
    paragraphs = (" ".join(re.findall(r"^# text = (.*)", part, re.M)) for part in parts)
    (text := folder / "text.txt").write_text("\n\n".join(filter(None, paragraphs)), "utf-8")
    output, words = folder / "found.conllu", laso.read(source, task="parse").sentences
    scores = {"Gold words": parser.evaluate(source), "Raw text": parser.evaluate(source, raw=True)}
    in_python = partial(parser.predict, words), partial(parser.annotate, text.read_text("utf-8"))
    on_files = (
        partial(parser.tag_file, source, output),
        partial(parser.tag_file, text, output, document=True),
    )
    speeds = [
        in_turn(dict(zip(scores, jobs, strict=True)), cpu_seconds, ROUNDS)
        for jobs in (in_python, on_files)
    ]

    def row(name: str) -> list[str]:
        figures = {"words": 100, "sentences": 100} | scores[name].as_dict()
        shown = (f"{figures[key]:.2f}" for key in ("words", "sentences", *FIGURES))
        return [name, *shown, *(f"{own['Gold words'] / own[name]:.2f}x" for own in speeds)]

    heads = ["Words", "Sentences", "UPOS", "FEATS", "Lemmas", "UAS", "LAS"]
    table(f"EWT {options.part}", ["", *heads, "Speed, Python", "Speed, files"], map(row, scores))


def search(options: argparse.Namespace, folder: Path) -> None:
    """Features and lemmas are left out, to save time."""
    source, dev = treebank("train", folder, options.every), treebank("dev", folder)
    corpus = laso.read(source, task="parse", labels="upos,head,deprel")
    compile_parser()

    def row(name: str) -> list[str]:
        parsers = (laso.Parser(**SEARCHES[name], seed=seed).fit(*corpus) for seed in SEEDS)
        las, seconds = cpu_timed(list, (parser.evaluate(dev).las for parser in parsers))
        seconds /= len(SEEDS)
        return [name, f"{mean(las):.2f}", f"{min(las):.2f} to {max(las):.2f}", f"{seconds:.1f}"]

    table(repr(corpus), ["", "Dev LAS", "Range", "Seconds"], map(row, SEARCHES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(required=True)
    each = {run: commands.add_parser(run.__name__) for run in (train, test, raw, search)}
    for run, command in each.items():
        command.set_defaults(run=run)
    each[train].add_argument("system", choices=["laso", "udpipe"])
    for run in (train, raw):
        each[run].add_argument("model", type=Path)
    each[test].add_argument("models", type=Path, nargs="+")
    for run in (test, raw):
        each[run].add_argument("--part", choices=["dev", "test"], default="test")
    for run in (train, search):
        each[run].add_argument("--every", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.run(options, Path(folder))


if __name__ == "__main__":
    main()
