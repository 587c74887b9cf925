"""Taggers with pretrained knowledge: their accuracy and speed, distillation, and picking.

Everything runs on one thread. Trained models are kept in --folder, and used again from there.
"""

import argparse
import json
import random
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import corpora
from crfsuite_peer import Crfsuite
from measure import cpu_seconds, in_turn, table

import laso

ROBERTA, DISTILROBERTA = "FacebookAI/roberta-base", "distilbert/distilroberta-base"
LABELLED = 1000  # sentences, in distillation
TIMED = 150  # sentences that an encoder is timed on


def f1(tagger: Any, split: corpora.Split) -> float:
    return laso.evaluate(split[1], tagger.predict(split[0])).f1


def dev_set(corpus: str) -> corpora.Split | None:
    return corpora.load_dev(corpus) if corpus in corpora.DEV else None


def fitted(tagger: Any, path: Path, *data: Any) -> Any:
    if not path.exists():
        print(f"{path.name}: trained in {cpu_seconds(tagger.fit, *data):.0f} s", flush=True)
        tagger.save(path)
    return laso.load(path)


def stem_for(args: argparse.Namespace, *parts: object) -> Path:
    """Named after all that a model depends on, so that other options do not find it."""
    words = (Path(str(part)).name.replace(".", "_") for part in (args.corpus, *parts) if part)
    return args.folder / "-".join(words)


def remembered(path: Path, measure: Any) -> float:
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


class Transformers:
    """The usual recipe: all layers, cross-entropy on first pieces, and each word's best label."""

    def __init__(self, name: str, labels: list[list[str]]) -> None:
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        self.tags = sorted({tag for own in labels for tag in own})
        self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
        self.model = AutoModelForTokenClassification.from_pretrained(
            name, num_labels=len(self.tags)
        )

    def scores(self, sentences: list[Any]) -> Any:
        words = [[t if isinstance(t, str) else t[0] for t in own] for own in sentences]
        batch = self.tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        rows = [row for row, own in enumerate(words) for _ in own]
        firsts = [
            batch.word_to_tokens(row, n).start
            for row, own in enumerate(words)
            for n in range(len(own))
        ]
        return self.model(**batch).logits[rows, firsts]

    def fit(self, sentences: list[Any], labels: list[list[str]], epochs: int = 3) -> Self:
        import torch

        loader = torch.utils.data.DataLoader(range(len(sentences)), 16, shuffle=True)
        optimizer = torch.optim.AdamW(self.model.train().parameters(), 5e-5)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, epochs * len(loader))
        for batch in (batch.tolist() for _ in range(epochs) for batch in loader):
            gold = torch.tensor([self.tags.index(tag) for n in batch for tag in labels[n]])
            scores = self.scores([sentences[n] for n in batch])
            torch.nn.functional.cross_entropy(scores, gold).backward()
            optimizer.step(), schedule.step(), optimizer.zero_grad()
        return self

    def predict(self, sentences: list[Any]) -> list[list[str]]:
        import torch

        self.model.eval()
        with torch.inference_mode():
            batches = (sentences[n : n + 8] for n in range(0, len(sentences), 8))
            best = iter([tag for batch in batches for tag in self.scores(batch).argmax(1).tolist()])
        return [[self.tags[next(best)] for _ in own] for own in sentences]


def rungs(args: argparse.Namespace) -> None:
    task, train, test = corpora.load(args.corpus)
    crf = Crfsuite(task, "ap", stem_for(args).with_suffix(".crf"))
    models = {"CRFsuite": crf.open() if crf.path.exists() else crf.fit(*train)}
    paths = {"CRFsuite": crf.path}
    for name, vectors in {"laso": None, "laso, vectors": args.vectors}.items():
        paths[name] = stem_for(args, vectors).with_suffix(".laso")
        models[name] = fitted(laso.Tagger(task, vectors=vectors), paths[name], *train)
    scores = {name: f1(model, test) for name, model in models.items()}
    samples = dict.fromkeys(models, test[0])
    encoders = {"laso, small encoder": {"preset": "fast"}} if args.small else {}
    if args.encoder:
        encoders["laso, encoder"] = {"encoder": args.encoder, "epochs": args.epochs}
    for name, options in encoders.items():
        tagger, data = laso.NeuralTagger(task, **options), (*train, dev_set(args.corpus))
        stem = stem_for(args, "encoder", *options.values())
        paths[name] = stem.with_suffix(".laso")
        models[name] = fitted(tagger, paths[name], *data)
        scores[name] = remembered(stem.with_suffix(".f1"), partial(f1, models[name], test))
        samples[name] = test[0][:TIMED]
    if args.encoder and args.transformers:
        # Its speed does not depend on its weights, so only its score is kept.
        peer = models["transformers"] = Transformers(args.encoder, train[1])
        kept = stem_for(args, "transformers", args.encoder).with_suffix(".f1")
        scores["transformers"] = remembered(kept, lambda: f1(peer.fit(*train), test))
        samples["transformers"] = test[0][:TIMED]

    def speed_of(name: str) -> float:
        return sum(map(len, samples[name])) / cpu_seconds(models[name].predict, samples[name])

    speeds = in_turn({name: name for name in models}, speed_of, 3)
    rows = [
        [
            name,
            f"{scores[name]:.2f}",
            f"{speed:,.0f} ({speed / speeds['CRFsuite']:.2g}x)",
            f"{paths[name].stat().st_size / 1e6:.1f}" if name in paths else "",
        ]
        for name, speed in speeds.items()
    ]
    table(args.corpus, ["", "F1", "Tokens/s", "Model MB"], rows)
    if args.plot:
        plot(scores, speeds, args.plot, args.corpus)


def plot(scores: dict[str, float], speeds: dict[str, float], path: Path, corpus: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, speed in speeds.items():
        colour = "#1f5fbf" if name.startswith("laso") else "#777777"
        axes.plot(speed, scores[name], "o", color=colour, markersize=8)
        below = name == "transformers"
        shift = (0, -17 if below else 9)
        place = speed, scores[name]
        axes.annotate(name, place, shift, textcoords="offset points", ha="center", color=colour)
    title = {"wnut": "WNUT-17", "chunk": "CoNLL-2000", "spanish": "CoNLL-2002"}[corpus]
    axes.set(xscale="log", xlabel="Tokens a second, on one thread", ylabel=f"Test F1 on {title}")
    axes.margins(0.12, 0.18)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=130)


def distil(args: argparse.Namespace) -> None:
    task, (sentences, labels), test = corpora.load(args.corpus)
    encoder, gold = args.encoder or DISTILROBERTA, (sentences[:LABELLED], labels[:LABELLED])
    stem = stem_for(args, "teacher", encoder, args.epochs)
    teacher = laso.NeuralTagger(task, encoder=encoder, epochs=args.epochs)
    teacher = fitted(teacher, stem.with_suffix(".laso"), *gold)
    best = remembered(stem.with_suffix(".f1"), lambda: f1(teacher, test))
    plain = f1(laso.Tagger(task).fit(*gold), test)
    scores = {
        "plain": plain,
        "vectors": f1(laso.Tagger(task, vectors=args.vectors).fit(*gold), test),
    }
    for name, vectors in {"plain student": None, "student with vectors": args.vectors}.items():
        student = laso.Tagger(task, vectors=vectors)
        laso.distil(teacher, student, sentences[LABELLED:], gold, work=stem.with_suffix(".work"))
        scores[name] = f1(student, test)
    rows = [
        [name, f"{score:.1f}", f"{(score - plain) / (best - plain):.0%}"]
        for name, score in (scores | {"teacher": best}).items()
    ]
    table(f"{args.corpus}, {LABELLED:,} labelled sentences", ["", "F1", "Gap closed"], rows)


def pick(args: argparse.Namespace) -> None:
    """From 200 sentences taken at random, two rounds add 150 each."""
    task, (sentences, labels), test = corpora.load(args.corpus)

    def trained(known: list[int]) -> laso.Tagger:
        tagger = laso.Tagger(task, vectors=args.vectors)
        return tagger.fit([sentences[n] for n in known], [labels[n] for n in known])

    results: dict[str, list[tuple[float, int]]] = {}
    for seed in range(3):
        order = random.Random(seed).sample(range(len(sentences)), len(sentences))
        known = order[:200]
        for _ in range(2):
            rest = sorted(set(order) - set(known))
            known += [rest[n] for n in trained(known).pick([sentences[n] for n in rest], 150)]
        tokens, as_many = sum(len(sentences[n]) for n in known), []
        while (tokens := tokens - len(sentences[order[len(as_many)]])) > 0:
            as_many.append(order[len(as_many)])
        ways = {"random": order[:500], "random, as many tokens": as_many, "picked": known}
        for name, chosen in ways.items():
            size = sum(len(sentences[n]) for n in chosen)
            results.setdefault(name, []).append((f1(trained(chosen), test), size))
    rows = [
        [name, f"{fmean(score for score, _ in own):.1f}", f"{fmean(size for _, size in own):,.0f}"]
        for name, own in results.items()
    ]
    table(f"{args.corpus}, 500 labelled sentences", ["", "F1", "Tokens"], rows)


def losses(args: argparse.Namespace) -> None:
    """Scored on the dev set, or on the last training sentences if the corpus has none."""
    task, (sentences, labels), _ = corpora.load(args.corpus)
    held_out = dev_set(args.corpus) or (sentences[-500:], labels[-500:])
    options = {"encoder": args.encoder or DISTILROBERTA, "epochs": args.epochs}
    rows = []
    for seed, loss in product(range(args.seeds), ("cross-entropy", "search")):
        tagger = laso.NeuralTagger(task, loss=loss, seed=seed, **options)
        took = cpu_seconds(tagger.fit, sentences[:LABELLED], labels[:LABELLED])
        rows.append([f"{loss}, seed {seed}", f"{f1(tagger, held_out):.2f}", f"{took:.0f} s"])
        print(*rows[-1], flush=True)
    table(f"{args.corpus}, {LABELLED:,} sentences", ["", "Held-out F1", "Training"], rows)


def main() -> None:
    jobs = {job.__name__: job for job in (rungs, distil, pick, losses)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("corpus", choices=["wnut", "spanish", "chunk"])
    parser.add_argument("--vectors", default=ROBERTA)
    parser.add_argument("--encoder", help=f"such as {DISTILROBERTA}")
    parser.add_argument("--small", action="store_true", help="add the fast preset's encoder")
    parser.add_argument("--epochs", type=int, help="the encoder's")
    parser.add_argument("--seeds", type=int, default=2, help="for each loss")
    parser.add_argument("--transformers", action="store_true", help="fine-tune the usual way too")
    parser.add_argument("--folder", type=Path, default=Path("build/pretrained"))
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if args.encoder or args.small or args.job in ("distil", "losses"):
        import torch

        torch.set_num_threads(1)
    jobs[args.job](args)


if __name__ == "__main__":
    main()
