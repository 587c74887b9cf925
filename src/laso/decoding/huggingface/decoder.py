"""`laso.TextDecoder`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from laso._checks import whole_number
from laso._errors import InputError, InputTypeError
from laso._files import PathLike
from laso._search.custom import Enqueue
from laso._search.result import Result
from laso._search.strategies import Strategy, as_strategy
from laso.decoding.api import as_beam, seed_beam, solve
from laso.decoding.defaults import BATCH_SIZE, MOST_ROWS
from laso.decoding.huggingface import linear
from laso.decoding.huggingface.backends import choose_runners
from laso.decoding.huggingface.generation import read_generation
from laso.decoding.huggingface.inputs import Input, Reader
from laso.decoding.huggingface.network import Network
from laso.decoding.models import BatchModel
from laso.decoding.output import Output
from laso.decoding.settings import Options, Settings
from laso.decoding.tracing import Traced, make_problem, to_trace


class TextDecoder:
    """Decodes text with a Hugging Face encoder-decoder or causal model, which it never alters.

    `applied_settings` and `ignored_settings` say what became of the model's generation settings.
    `context` is the model's length limit in tokens. `cache` is "shared", "own" or "none": the
    fastest way to run this model that agreed, in a short trial, with scoring from scratch.
    `onednn=False` avoids PyTorch's private oneDNN operators, which speed up float32 on a CPU.
    """

    def __init__(self, model: Any, tokenizer: Any, *, onednn: bool = True) -> None:
        _check(model, tokenizer)
        self._reader = Reader(model, tokenizer)
        self._generation = read_generation(model, self._reader.spelling)
        self._runners = choose_runners(Network(model, self._generation.start_token), onednn=onednn)
        self.tokenizer = tokenizer
        self.applied_settings = self._generation.applied
        self.ignored_settings = self._generation.ignored
        self.context = self._reader.context
        self.cache = (self._runners.shared or self._runners.plain).name

    @classmethod
    def from_pretrained(cls, name: PathLike, *, device: str = "cpu", onednn: bool = True) -> Self:
        """Load a model in float32, by its name on the Hugging Face Hub or from a folder."""
        decoder = cls(*load(name, device), onednn=onednn)
        linear.pack(decoder._runners.network.model)
        return decoder

    def decode(
        self,
        texts: Iterable[str | Sequence[int]],
        strategy: Strategy | Enqueue,
        *,
        batch_size: int = BATCH_SIZE,
        truncate: bool = False,
        references: Sequence[str | Sequence[int] | None] | None = None,
        **options: Unpack[Options],
    ) -> list[Result[Output]]:
        """A result for each text (or list of token ids), in their order, whatever `batch_size` is.

        The options are those of `laso.decode`. An output holds nothing of its prompt. A text too
        long for the model is refused before any is decoded, unless `truncate` is set: then a
        source loses its end, and a prompt its start. `references` are the gold paths of traces.
        """
        if isinstance(texts, str | bytes):
            raise InputTypeError("texts must be a list; put a single text in one")
        if isinstance(texts, Mapping):
            raise InputTypeError(
                'texts must be a list; of a tokenizer\'s output, pass ["input_ids"]'
            )
        settings = self._settings(options)
        inputs = [
            self._reader.read(text, f"texts[{index}]", settings.max_new_tokens, truncate=truncate)
            for index, text in enumerate(texts)
        ]
        traced = to_trace(len(inputs), references, settings)
        return self._decode(inputs, as_strategy(strategy), settings, batch_size, traced=traced)

    def _settings(self, options: Options) -> Settings:
        return Settings(self._generation.vocabulary, options)

    def _decode(
        self,
        inputs: Sequence[Input],
        strategy: Strategy,
        settings: Settings,
        batch_size: int,
        advance: Callable[[int], None] = lambda count: None,
        traced: Traced | None = None,
    ) -> list[Result[Output]]:
        results: dict[int, Result[Output]] = {}
        with torch.inference_mode():
            for runner, batch in self._batches(inputs, strategy, settings, batch_size):
                own = [each.bind(settings.vocabulary) for each in self._generation.constraints]
                problems = [
                    make_problem(settings, i, traced or {}, inputs[i].limit, own) for i in batch
                ]
                found = solve(runner, [inputs[index].tokens for index in batch], problems, strategy)
                results |= zip(batch, found, strict=True)
                advance(len(batch))
        return [self._titled(results[index], each) for index, each in enumerate(inputs)]

    def _titled(self, result: Result[Output], source: Input) -> Result[Output]:
        if result.trace is None:
            return result
        title = source.text or self._reader.spelling.text(source.tokens)
        return replace(result, trace=result.trace.labelled(title=title))

    def _batches(
        self, inputs: Sequence[Input], strategy: Strategy, settings: Settings, size: int
    ) -> Iterator[tuple[BatchModel, list[int]]]:
        """Inputs of like length go together; the longest first, so that memory fails early."""
        beam = as_beam(strategy) or seed_beam(strategy, settings.n_best)
        width = whole_number("the beam's width", beam.width if beam else 1, most=MOST_ROWS)
        size = min(whole_number("batch_size", size), MOST_ROWS // width)
        shared, causal = self._runners.shared, self._generation.start_token is None
        if shared and not as_beam(strategy):
            shared = shared.backtracking()
        together = []
        for index in sorted(range(len(inputs)), key=lambda index: -len(inputs[index].tokens)):
            tokens, limit, _ = inputs[index]
            if shared and limit + causal * len(tokens) <= shared.reach:
                together.append(index)
            else:
                yield self._runners.plain, [index]
        for first in range(0, len(together), size):
            assert shared
            yield shared, together[first : first + size]


def _check(model: Any, tokenizer: Any) -> None:
    if isinstance(model, str):
        raise InputTypeError("to load a model by name, use TextDecoder.from_pretrained")
    kind = type(model).__name__
    if not (hasattr(model, "can_generate") and model.can_generate()):
        raise InputTypeError(
            f"a {kind} does not generate; load it with its language modelling head"
        )
    if model.main_input_name != "input_ids":
        raise InputError(f"a {kind} reads {model.main_input_name}, not text")
    if not (callable(tokenizer) and hasattr(tokenizer, "decode")):
        raise InputTypeError(f"tokenizer must be the model's tokenizer, not {tokenizer!r}")


def load(name: PathLike, device: str) -> tuple[Any, Any]:
    """The model in float32 on `device`, and its tokenizer. No code of the model's own is run."""
    name = os.fspath(name)
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"cannot use the device {device!r}: {_gist(error)}") from None
    path = Path(name)
    if (path.exists() or name.startswith((".", os.sep))) and not (path / "config.json").is_file():
        raise InputError(f"cannot load the model {name}: it is not a folder with a config.json")
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model, report = kind.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
    except Exception as error:  # the hub, the file formats and the tokenizers each have their own
        raise InputError(f"cannot load the model {name}: {_gist(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"the model {name} lacks weights that generating needs, such as {missing[0]}"
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise InputError(f"cannot load the model {name}: its tokenizer's files are missing")
    return model.to(device), tokenizer


def _gist(error: Exception) -> str:
    return next((line for line in str(error).splitlines() if line.strip()), type(error).__name__)
