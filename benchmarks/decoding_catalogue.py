"""What a catalogue costs to index, and how the time for a query grows with its size.

python benchmarks/decoding_catalogue.py [--sizes 10000 1000000]
"""

import argparse
import os
from pathlib import Path

import torch
from decoding import make_titles
from measure import cpu_seconds, cpu_timed, peak_mb, reset_peak_mb, table

import laso

QUERIES = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("LASO_DATA"))
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000])
    args = parser.parse_args()
    if args.data is None:
        parser.error("give --data, or set LASO_DATA, to the folder that holds wmt_en_de")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    lines = (args.data / "wmt_en_de/newstest2014.eng").read_text("utf-8").splitlines()
    queries = [f"News: {line}\nTitle:" for line in lines[:QUERIES]]
    decoder = laso.TextDecoder.from_pretrained("distilbert/distilgpt2")
    decoder.decode(queries[:1], laso.Beam(64), max_new_tokens=3)

    def indexed(titles):
        catalogue = laso.OneOf(*titles)
        decoder.decode([], constraints=catalogue)
        return catalogue

    def row(size):
        titles, before = make_titles(lines, size), reset_peak_mb()
        catalogue, indexing = cpu_timed(indexed, titles)
        extra, options = peak_mb() - before, {"constraints": catalogue, "batch_size": 1}
        each = cpu_seconds(decoder.decode, queries, laso.Beam(64), **options) / QUERIES
        return [f"{size:,}", f"{indexing:.1f}", f"{extra:.0f}", f"{each:.2f}"]

    header = ["Titles", "CPU seconds to index", "Extra MB", "CPU seconds a query"]
    table("Catalogues", header, map(row, args.sizes))


if __name__ == "__main__":
    main()
