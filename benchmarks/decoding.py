"""laso beside transformers' generate() and CTranslate2: the same threads, the same work.

    python benchmarks/decoding.py translate [--size 200] [--beam 1] [--only generate laso]
    python benchmarks/decoding.py continue | chat | summarise | transcribe | catalogue

Each contender runs in a process of its own, so that its memory is its own. Linux only.
"""

import argparse
import ctypes
import gc
import multiprocessing
import os
import random
import re
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
import transformers
from measure import in_turn, peak_mb, reset_peak_mb, table, timed
from transformers import AutoConfig, AutoProcessor, AutoTokenizer

import laso
from laso import TextDecoder, generate


class Job(NamedTuple):
    model: str
    inputs: list  # token ids, or samples at 16 kHz
    settings: dict | None  # as generate() names them; None for the model's own
    batch_size: int
    titles: list[str] | None = None  # the only outputs allowed
    references: list[str] | None = None

    @property
    def hears(self):
        return not isinstance(self.inputs[0], list)


class Run(NamedTuple):
    texts: list[str]
    seconds: float
    extra: float  # MB: the peak while decoding, over what the loaded model holds
    peak: float  # MB: the peak of the whole process, loading included


def load(job):
    if job.hears:
        kind, reader = transformers.AutoModelForSpeechSeq2Seq, AutoProcessor
    elif AutoConfig.from_pretrained(job.model).is_encoder_decoder:
        kind, reader = transformers.AutoModelForSeq2SeqLM, AutoTokenizer
    else:
        kind, reader = transformers.AutoModelForCausalLM, AutoTokenizer
    return kind.from_pretrained(job.model, dtype=torch.float32), reader.from_pretrained(job.model)


def ready_trie(titles, tokenizer, end):
    root = {}
    for tokens in tokenizer(titles)["input_ids"]:
        node = root
        for token in [*tokens, end]:
            node = node.setdefault(token, {})

    def allowed(given, _, ids):
        node = root
        for token in ids[given:].tolist():
            node = node.get(token, {})
        return list(node) or [end]

    return allowed


def with_generate(job, *, sort=False, drop_in=False):
    model, tokenizer = load(job)
    causal = not model.config.is_encoder_decoder
    if causal:
        tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    catalogue = job.titles and drop_in and laso.OneOf(*job.titles)
    trie = job.titles and not drop_in and ready_trie(job.titles, tokenizer, tokenizer.eos_token_id)

    def run(job, warming=False):
        order = list(range(len(job.inputs)))
        if sort:
            order.sort(key=lambda index: -len(job.inputs[index]))
        texts = {}
        for first in range(0, len(order), job.batch_size):
            indices = order[first : first + job.batch_size]
            items, options = [job.inputs[index] for index in indices], dict(job.settings or {})
            if job.hears:
                batch = tokenizer(items, sampling_rate=16_000, return_tensors="pt")
                options["language"] = "en"
            else:
                batch = tokenizer.pad({"input_ids": items}, return_tensors="pt")
            given = batch["input_ids"].shape[1] if causal else 0
            if catalogue:  # warming builds its index, as the other side has its trie
                options |= {"constraints": catalogue, "tokenizer": tokenizer}
            if trie:
                options["prefix_allowed_tokens_fn"] = partial(trie, given)
            if drop_in and (catalogue or not warming):  # otherwise its first call is timed
                options["custom_generate"] = generate
            with torch.inference_mode():
                rows = model.generate(**batch, **options, do_sample=False)
            found = tokenizer.batch_decode(rows[:, given:], skip_special_tokens=True)
            texts |= zip(indices, found, strict=True)
        return [texts[index] for index in range(len(order))]

    return run


def with_decoder(job, *, loaded=False, early=False, **options):
    rule = {"early_stopping": True} if early else {}  # CTranslate2's
    options |= {"language": "en" if job.hears else None}
    if loaded:
        decoder = TextDecoder(*load(job), **options)
    else:
        decoder = TextDecoder.from_pretrained(job.model, **options)
    catalogue = laso.OneOf(*job.titles) if job.titles else ()

    def run(job, warming=False):
        settings = job.settings or {}
        names = {"length_penalty": "alpha", "max_new_tokens": "max_new_tokens"}
        results = decoder.decode(
            job.inputs,
            laso.Beam(settings["num_beams"]) if "num_beams" in settings else None,
            batch_size=job.batch_size,
            constraints=catalogue,
            **rule,
            **{ours: settings[theirs] for theirs, ours in names.items() if theirs in settings},
        )
        rows = [list(result.best.tokens) if result.best else [] for result in results]
        return decoder.tokenizer.batch_decode(rows, skip_special_tokens=True)  # as for generate()

    return run


def with_ctranslate2(job, folder, compute_type):
    import ctranslate2

    tokenizer, threads = AutoTokenizer.from_pretrained(job.model), torch.get_num_threads()
    translator = ctranslate2.Translator(folder, compute_type=compute_type, intra_threads=threads)

    def run(job, warming=False):
        results = translator.translate_batch(
            [tokenizer.convert_ids_to_tokens(ids) for ids in job.inputs],
            max_batch_size=job.batch_size,
            beam_size=job.settings["num_beams"],
            length_penalty=job.settings.get("length_penalty", 1),
            max_decoding_length=job.settings["max_new_tokens"],
        )
        rows = [tokenizer.convert_tokens_to_ids(each.hypotheses[0]) for each in results]
        return tokenizer.batch_decode(rows, skip_special_tokens=True)

    return run


def convert(name, folder):
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(name).convert(folder, force=True)


CONTENDERS = {
    "generate": with_generate,
    "drop-in": partial(with_generate, drop_in=True),
    "laso": with_decoder,
    "generate-sorted": partial(with_generate, sort=True),
    "drop-in-sorted": partial(with_generate, sort=True, drop_in=True),
    "laso-int8": partial(with_decoder, int8=True),
    "laso-early": partial(with_decoder, early=True),
    "laso-early-int8": partial(with_decoder, early=True, int8=True),
    "laso-loaded-model": partial(with_decoder, loaded=True),
    "laso-no-onednn": partial(with_decoder, onednn=False),
    "ctranslate2": partial(with_ctranslate2, compute_type="float32"),
    "ctranslate2-int8": partial(with_ctranslate2, compute_type="int8"),
}


def measure(prepare, job, threads):
    torch.set_num_threads(threads)
    run = prepare(job)
    brief = (job.settings or {}) | {"max_new_tokens": 12 if job.titles else 3}
    first = job.inputs[0] if job.hears else job.inputs[0][:8]
    run(job._replace(inputs=[first], settings=brief), warming=True)  # brings the weights in
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or memory freed while loading would hide what decoding takes
    loading, before = peak_mb(), reset_peak_mb()
    texts, seconds = timed(run, job)
    return Run(texts, seconds, peak_mb() - before, max(peak_mb(), loading))


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def clips(folder, count):
    import soundfile

    paths = sorted(folder.glob("*.flac"))[:count]
    return [soundfile.read(path, dtype="float32")[0] for path in paths]


def make_titles(lines, count):
    """Runs of two to four of the corpus's words, drawn at random."""
    words, draw, titles = re.findall(r"[A-Za-z]+", " ".join(lines)), random.Random(0), {}
    while len(titles) < count:
        titles[" " + " ".join(draw.choices(words, k=draw.randint(2, 4))).title()] = None
    return list(titles)


TASKS = {  # the model, how many inputs, the beam's width, the batch size, the most new tokens
    "translate": ("google-t5/t5-small", 200, 4, 16, 128),
    "continue": ("distilbert/distilgpt2", 1, 8, 1, 64),
    "chat": ("HuggingFaceTB/SmolLM2-135M-Instruct", 8, 1, 8, 48),
    "summarise": ("facebook/bart-large-cnn", 2, None, 2, None),
    "transcribe": ("openai/whisper-base", 4, 5, 4, 96),
    "catalogue": ("distilbert/distilgpt2", 4, 64, 1, 24),
}


def make_job(args):
    english, german = (
        (args.data / f"wmt_en_de/newstest2014.{language}").read_text("utf-8").splitlines()
        for language in ("eng", "deu")
    )
    given = args.model, args.size, args.beam, args.batch_size, args.max_new_tokens
    name, size, width, batch_size, limit = (
        a or b for a, b in zip(given, TASKS[args.task], strict=True)
    )
    settings = width and {"num_beams": width, "max_new_tokens": limit or 128}
    if width and width > 1:
        settings["length_penalty"] = 0.75
    job, lines = Job(name, [], settings, batch_size), english[:size]
    if args.task == "transcribe":
        return job._replace(inputs=clips(args.data / "librispeech", size))
    tokenizer, longest = AutoTokenizer.from_pretrained(name), 512
    if args.task == "translate":
        texts = ["translate English to German: " + line for line in lines]
        job = job._replace(references=german[:size])
    elif args.task == "chat":
        chats = [[{"role": "user", "content": f"Explain this news: {line}"}] for line in lines]
        texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    elif args.task == "catalogue":
        texts = [f"News: {line}\nTitle:" for line in lines]
        job = job._replace(titles=make_titles(english, args.titles))
    else:
        texts = [" ".join(english[40 * index : 40 * index + 40]) for index in range(size)]
        longest = 300 if args.task == "continue" else 512
    return job._replace(inputs=tokenizer(texts, truncation=True, max_length=longest)["input_ids"])


def bleu(texts, references):
    import sacrebleu

    return f"{sacrebleu.corpus_bleu(texts, [references]).score:.1f}" if references else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--data", type=Path, default=os.environ.get("LASO_DATA"))
    parser.add_argument("--model")
    for option in ("--size", "--beam", "--batch-size", "--max-new-tokens"):
        parser.add_argument(option, type=int, help="each task has its own default")
    parser.add_argument("--titles", type=int, default=200_000, help="in the catalogue")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1, help="of all contenders, in turn")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=CONTENDERS,
        default=[*CONTENDERS][:3],
        help="the first is the baseline",
    )
    args = parser.parse_args()
    if args.data is None:
        parser.error("give --data, or set LASO_DATA, to the folder that holds wmt_en_de")
    converts = any(name.startswith("ctranslate2") for name in args.only)
    if converts and args.task != "translate":
        parser.error("ctranslate2 takes part only in translate")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    warnings.filterwarnings("ignore", "Unfeasible length")  # of the short run that warms up
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    job = make_job(args)

    texts = {}
    with tempfile.TemporaryDirectory() as folder:
        if converts:
            apart(convert, job.model, folder)

        def figures_of(name):
            options = {"folder": folder} if name.startswith("ctranslate2") else {}
            run = apart(measure, partial(CONTENDERS[name], **options), job, args.threads)
            texts[name], *figures = run
            return figures

        figures = in_turn({name: name for name in args.only}, figures_of, args.rounds)

    def row(name, first=args.only[0]):
        seconds, *memory = figures[name]
        same = sum(a == b for a, b in zip(texts[name], texts[first], strict=True))
        times = f"{seconds:.1f}", f"{figures[first][0] / seconds:.2f}"
        outputs = f"{same}/{len(job.inputs)}", bleu(texts[name], job.references)
        return [name, *times, *outputs, *(f"{each:.0f}" for each in memory)]

    title = f"{job.model}: {len(job.inputs)} inputs, {job.settings}, {args.threads} thread(s)"
    header = ["Contender", "Seconds", "Speed-up", "Same output", "BLEU", "Extra MB", "Peak MB"]
    table(title, header, map(row, args.only))


if __name__ == "__main__":
    main()
