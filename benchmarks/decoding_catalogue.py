"""What a catalogue costs to index, and how the time for a query grows with its size.

python benchmarks/decoding_catalogue.py [--sizes 10000 1000000]
"""

import argparse
import os
import time
from pathlib import Path

import torch
from decoding import make_titles, megabytes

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

    print("| Titles | CPU seconds to index | Extra MB | CPU seconds a query |\n|--:|--:|--:|--:|")
    for size in args.sizes:
        titles = make_titles(lines, size)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, started = megabytes("VmRSS"), time.process_time()
        catalogue = laso.OneOf(*titles)
        decoder.decode([], constraints=catalogue)
        indexed, extra = time.process_time(), megabytes("VmHWM") - before
        decoder.decode(queries, laso.Beam(64), constraints=catalogue, batch_size=1)
        each = (time.process_time() - indexed) / QUERIES
        print(f"| {size:,} | {indexed - started:.1f} | {extra:.0f} | {each:.2f} |", flush=True)


if __name__ == "__main__":
    main()
