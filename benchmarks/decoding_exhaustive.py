"""What a proof costs on a real model, and how often each beam misses the proven best.

python benchmarks/decoding_exhaustive.py [--size 20]
"""

import argparse
import os
from pathlib import Path

import torch
from measure import cpu_timed

import laso

MOST_WORDS = 8
MAX_NEW_TOKENS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("LASO_DATA"))
    parser.add_argument("--size", type=int, default=20, help="how many short sentences")
    parser.add_argument("--max-nodes", type=int, default=5_000)
    args = parser.parse_args()
    if args.data is None:
        parser.error("give --data, or set LASO_DATA, to the folder that holds wmt_en_de")
    torch.set_num_threads(1)
    lines = (args.data / "wmt_en_de/newstest2014.eng").read_text(encoding="utf-8").splitlines()
    short = [line for line in lines if len(line.split()) <= MOST_WORDS][: args.size]
    texts = ["translate English to German: " + line for line in short]
    decoder = laso.TextDecoder.from_pretrained("google-t5/t5-small")
    options = {"max_new_tokens": MAX_NEW_TOKENS, "max_nodes": args.max_nodes}

    exact, seconds = cpu_timed(decoder.decode, texts, laso.Exhaustive(), **options)
    proven = [index for index, result in enumerate(exact) if result.optimal]
    expanded = sum(result.expanded for result in exact)
    print(
        f"{len(proven)} of {len(texts)} proven in {seconds:.0f} CPU s; {expanded:,} prefixes scored"
    )
    for width in (1, 2, 4, 8):
        found = decoder.decode(texts, laso.Beam(width), **options)
        errors = sum(found[index].best.tokens != exact[index].best.tokens for index in proven)
        print(f"beam {width}: {errors} search errors among the proven")


if __name__ == "__main__":
    main()
