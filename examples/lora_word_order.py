"""Fine-tune a language model to restore shuffled words, by cross-entropy and by `search_loss`.

    python examples/lora_word_order.py TRAIN TEST

Both files hold a sentence a line. A constraint keeps the output to the sentence's own words. The
beam of a language model spends the likely words first, and so loses the right order early. Here a
LoRA adapter is trained against that.
"""

import argparse
import random
import re
import time
from collections import Counter
from pathlib import Path
from statistics import mean

import peft
import sacrebleu
import torch
import transformers

import laso

BATCH = 4


class Bag(laso.Constraint):
    """The output is these tokens in some order, and then the last of them, which ends it."""

    def __init__(self, tokens):
        self.words, self.end = Counter(tokens[:-1]), tokens[-1]

    def allowed(self, prefix):
        return list(self.words - Counter(prefix)) or [self.end]


def read(path, tokenizer, lengths):
    """Sentences as tokens. Only those are kept whose words are a token each, in lower case."""
    lines = Path(path).read_text("utf-8").lower().splitlines()
    sentences = {tuple(re.findall(r"[\w']+", line)) for line in lines}
    sentences = sorted(words for words in sentences if len(words) in lengths)
    runs = tokenizer([" " + " ".join(words) for words in sentences], add_special_tokens=False)
    pairs = zip(sentences, runs["input_ids"], strict=True)
    return [(*run, tokenizer.eos_token_id) for words, run in pairs if len(run) == len(words)]


def prompts(decoder, sentences):
    return [[decoder.tokenizer.bos_token_id]] * len(sentences)


def cross_entropy(model, decoder, sentences):
    rows = [torch.tensor([decoder.tokenizer.bos_token_id, *each]) for each in sentences]
    labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
    return model(input_ids=labels.clamp(min=0), labels=labels).loss


def search_loss(model, decoder, sentences):
    return laso.search_loss(
        decoder,
        prompts(decoder, sentences),
        sentences,
        laso.Beam(4),
        constraints=lambda index: Bag(sentences[index]),
    )


def train(model, decoder, loss, sentences, seconds, rate):
    """For so many seconds of CPU time. Returns the number of sentences that it saw."""
    optimiser = torch.optim.Adam(each for each in model.parameters() if each.requires_grad)
    began, seen = time.process_time(), 0
    while (done := (time.process_time() - began) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = rate * (1 - done)
        optimiser.zero_grad()
        loss(model, decoder, random.sample(sentences, BATCH)).backward()
        optimiser.step()
        seen += BATCH
    return seen


def bleu(decoder, sentences, width):
    results = decoder.decode(
        prompts(decoder, sentences),
        laso.Beam(width),
        constraints=lambda index: Bag(sentences[index]),
        batch_size=32,
    )
    references = decoder.tokenizer.batch_decode(sentences, skip_special_tokens=True)
    found = [each.best.text for each in results]
    return sacrebleu.corpus_bleu(found, [references], tokenize="none").score


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--seconds", type=float, default=15, help="of training, for each loss")
    parser.add_argument("--rate", type=float, default=0.002, help="Adam's first learning rate")
    parser.add_argument("--sentences", type=int, default=20, help="to test on, for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 2, 4, 8, 16, 32])
    args = parser.parse_args(arguments)

    torch.set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    lessons, tests = (read(path, tokenizer, range(6, 9)) for path in (args.train, args.test))
    tests = sorted(set(tests) - set(lessons))
    random.Random(0).shuffle(tests)
    rows = {search_loss: [], cross_entropy: []}
    print(f"{'':22}   Seen", *(f"{f'Beam {width}':>7}" for width in args.widths))

    def show(name, row):
        print(f"{name:22}{row[0]:7.0f}", *(f"{each:7.1f}" for each in row[1:]), flush=True)

    for seed in args.seeds:
        own = tests[seed * args.sentences : (seed + 1) * args.sentences]
        if not own:
            parser.error(f"{args.test} has too few new sentences of 6 to 8 words for seed {seed}")
        for loss in rows:
            random.seed(seed)
            torch.manual_seed(seed)
            model = transformers.AutoModelForCausalLM.from_pretrained(args.model)
            adapter = peft.LoraConfig(target_modules="all-linear", fan_in_fan_out=True)
            model = peft.get_peft_model(model, adapter)
            decoder = laso.TextDecoder(model, tokenizer)
            seen = train(model, decoder, loss, lessons, args.seconds, args.rate)
            rows[loss].append([seen, *(bleu(decoder, own, width) for width in args.widths)])
            show(f"{loss.__name__}, seed {seed}", rows[loss][-1])
    for loss, runs in rows.items():
        show(f"{loss.__name__}, mean", [mean(column) for column in zip(*runs, strict=True)])


if __name__ == "__main__":
    main()
