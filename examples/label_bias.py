"""Train a chunker that cannot look ahead, by cross-entropy and by `laso.search_loss`.

    python examples/label_bias.py conll2000/train.txt conll2000/test.txt

A GRU reads parts of speech from left to right, and labels each before it sees the next. Under
cross-entropy, a step's probabilities sum to one, so later words cannot count against an earlier
guess, and a beam hardly helps. Under the search loss they can.
"""

import argparse
import random
import time
from statistics import mean

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import laso

END = 0  # the label after the last word, and the part of speech that stands there
WIDTH = 8  # of the beam in training, and on the whole test file


class Chunker(nn.Module):
    """A `BatchModel`. Its scores are log-probabilities only if it is `normalised`."""

    def __init__(self, tags, labels, *, normalised, size=128):
        super().__init__()
        self.tags = nn.Embedding(tags, 32)
        self.labels = nn.Embedding(labels, 32)
        self.cell = nn.GRUCell(64, size)
        self.output = nn.Linear(size, labels)
        self.normalised = normalised
        self.register_buffer("is_end", torch.arange(labels) == END)

    def start(self, sentences):
        ahead = pad_sequence(sentences, batch_first=True, padding_value=END)
        hidden = torch.zeros(len(sentences), self.cell.hidden_size)
        return self.step((hidden, ahead), torch.full((len(sentences),), END))

    def step(self, state, labels):
        hidden, ahead = state
        hidden = self.cell(torch.cat([self.tags(ahead[:, 0]), self.labels(labels)], 1), hidden)
        illegal = self.is_end != (ahead[:, :1] == END)
        scores = self.output(hidden).masked_fill(illegal, -torch.inf)
        return scores.log_softmax(1) if self.normalised else scores, (hidden, ahead[:, 1:])

    def select(self, state, rows):
        return tuple(part[rows] for part in state)


def cross_entropy(model, sentences, targets):
    gold = pad_sequence([torch.tensor(each) for each in targets], padding_value=END)
    scores, state = model.start(sentences)
    steps = [scores]
    for labels in gold[:-1]:
        scores, state = model.step(state, labels)
        steps.append(scores)
    return nn.functional.nll_loss(torch.cat(steps), gold.flatten(), reduction="sum") / len(targets)


def search_loss(model, sentences, targets, **options):
    return laso.search_loss(model, sentences, targets, laso.Beam(WIDTH), eos=END, **options)


def train(model, loss, sentences, targets, done):
    """Until `done(epochs, seconds)`, the share of training that is over, is 1. Returns both."""
    order = sorted(range(len(targets)), key=lambda index: len(targets[index]))
    batches = [order[first : first + 32] for first in range(0, len(order), 32)]
    optimiser = torch.optim.Adam(model.parameters())
    began, steps = time.process_time(), 0
    while True:
        for batch in random.sample(batches, len(batches)):
            spent = steps / len(batches), time.process_time() - began
            if done(*spent) >= 1:
                return spent
            optimiser.param_groups[0]["lr"] = 0.01 * (1 - done(*spent))
            optimiser.zero_grad()
            loss(model, [sentences[i] for i in batch], [targets[i] for i in batch]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimiser.step()
            steps += 1


def bioes(labels):
    inside = [label.startswith("I-") for label in labels[1:]] + [False]
    return [
        label if goes_on or label == "O" else {"B": "S", "I": "E"}[label[0]] + label[1:]
        for label, goes_on in zip(labels, inside, strict=True)
    ]


class Data:
    """Parts of speech and labels as numbers. A part of speech that training lacks is number 1."""

    def __init__(self, sentences, labels):
        tags = sorted({tag for sentence in sentences for _, tag in sentence})
        self.tags = {tag: number for number, tag in enumerate(tags, 2)}
        self.names = ["", *sorted({label for each in labels for label in each})]
        self.sentences = self.numbered(sentences)
        self.targets = [[*map(self.names.index, each), END] for each in labels]

    def numbered(self, sentences):
        rows = ([self.tags.get(tag, 1) for _, tag in sentence] for sentence in sentences)
        return [torch.tensor([*row, END]) for row in rows]

    def chunker(self, *, normalised):
        return Chunker(len(self.tags) + 2, len(self.names), normalised=normalised)

    def f1(self, model, sentences, labels, width):
        order = sorted(range(len(labels)), key=lambda index: len(labels[index]))
        results = laso.decode_batch(
            model,
            self.numbered(sentences[index] for index in order),
            laso.Beam(width),
            eos=END,
            alpha=0,
            raw_scores=True,
            batch_size=64,
            max_new_tokens=max(map(len, sentences)) + 1,
        )
        found = [[self.names[label] for label in each.best.tokens[:-1]] for each in results]
        return laso.evaluate([labels[index] for index in order], found).f1


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--scheme", choices=["bio", "bioes"], default="bioes")
    parser.add_argument("--sentences", type=int, default=4000, help="how many to train on")
    parser.add_argument("--epochs", type=float, default=1, help="of the search loss")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 2, 4, 8, 16, 32])
    parser.add_argument("--sample", type=int, default=100, help="test sentences for each width")
    args = parser.parse_args(arguments)

    torch.set_num_threads(1)
    corpus, test = (laso.read(path, task="chunk") for path in (args.train, args.test))
    labels = [bioes(each) if args.scheme == "bioes" else each for each in corpus.labels]
    data = Data(corpus.sentences[: args.sentences], labels[: args.sentences])
    stride = max(1, len(test.labels) // args.sample)
    sample = test.sentences[::stride], test.labels[::stride]
    rows = {search_loss: [], cross_entropy: []}
    print(f"{'':22}Epochs  CPU s  F1, all", *(f"{f'Beam {width}':>7}" for width in args.widths))

    def show(name, row):
        print(
            f"{name:22}{row[0]:6.1f}{row[1]:7.1f} ", *(f"{f1:7.1f}" for f1 in row[2:]), flush=True
        )

    def done(epochs, seconds):
        """Cross-entropy gets as much time as the search loss took."""
        return epochs / args.epochs if loss is search_loss else seconds / rows[search_loss][-1][1]

    for seed in args.seeds:
        for loss in rows:
            random.seed(seed)
            torch.manual_seed(seed)
            model = data.chunker(normalised=loss is cross_entropy)
            spent = train(model, loss, data.sentences, data.targets, done)
            scores = [data.f1(model, test.sentences, test.labels, WIDTH)]
            scores += (data.f1(model, *sample, width) for width in args.widths)
            rows[loss].append([*spent, *scores])
            show(f"{loss.__name__}, seed {seed}", rows[loss][-1])
    for loss, runs in rows.items():
        show(f"{loss.__name__}, mean", [mean(column) for column in zip(*runs, strict=True)])


if __name__ == "__main__":
    main()
