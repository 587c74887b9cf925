"""What a model's generation settings ask for, and how a `TextDecoder` applies them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from laso._checks import whole_number
from laso._errors import InputError, InputTypeError
from laso._search.strategies import Beam
from laso.decoding.constraints.base import Matcher
from laso.decoding.defaults import ALPHA, BEAM_WIDTH, MAX_NEW_TOKENS
from laso.decoding.huggingface.caches import Process, into_log_probs
from laso.decoding.huggingface.network import Input, input_device, unwrapped
from laso.decoding.settings import Options, SearchConfig
from laso.decoding.vocabulary import TargetVocabulary, TextCodec, Tokens, token_ids

_OF_TOKENS = {
    *("bos_token_id", "decoder_start_token_id", "eos_token_id"),
    *("forced_bos_token_id", "forced_eos_token_id"),
    *("bad_words_ids", "suppress_tokens", "begin_suppress_tokens"),
    *("language", "task", "lang_to_id", "task_to_id", "no_timestamps_token_id"),
    "forced_decoder_ids",
}
_RAISING = {"sequence_bias", "exponential_decay_length_penalty"}  # can lift a score above 0
_PROCESSED = _RAISING | {
    *("min_length", "min_new_tokens", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size"),
    *("repetition_penalty", "encoder_repetition_penalty"),
    *("renormalize_logits", "remove_invalid_values"),
}
_OF_THE_SEARCH = {
    *("num_beams", "length_penalty", "early_stopping", "num_return_sequences"),
    *("max_length", "max_new_tokens", "stop_strings"),
}
_WITHOUT_EFFECT = {
    *("_from_model_config", "transformers_version", "pad_token_id"),
    *("use_cache", "cache_implementation", "output_attentions", "output_hidden_states"),
    # Whisper's, for timestamps and long recordings
    *("alignment_heads", "max_initial_timestamp_index", "prev_sot_token_id", "is_multilingual"),
}
_KNOWN = _OF_TOKENS | _PROCESSED | _OF_THE_SEARCH
_IDLE = (
    *(("do_sample", False), ("return_timestamps", False), ("min_length", 0)),
    *(("no_repeat_ngram_size", 0), ("repetition_penalty", 1)),
)
_LONGEST_GUESS = 1024  # tokens

# Leaves the model's plain probabilities, but for the tokens that it forces or forbids.
UNTUNED = dict.fromkeys(_PROCESSED | (_OF_THE_SEARCH - {"max_length", "max_new_tokens"}))


def search_settings(
    vocabulary: TargetVocabulary,
    applied: Mapping[str, Any],
    is_named: Callable[[str], bool],
    options: Options,
) -> SearchConfig:
    """The caller's options, and for the rest, the generation settings that are `applied`."""
    own: Options = {
        "n_best": applied.get("num_return_sequences", 1),
        # The first choices to finish are the shortest, not the most probable.
        "early_stopping": applied.get("early_stopping") is True
        and (not options.get("constraints") or is_named("early_stopping")),
        "stop_strings": applied.get("stop_strings", ()),
        "raw_scores": bool(applied.keys() & _RAISING),
    }
    settings = SearchConfig(vocabulary, own | options)
    settings.open_alpha = applied.get("length_penalty", ALPHA)  # which may be below 0
    if settings.alpha is None and options.get("constraints") and is_named("length_penalty"):
        settings.alpha = settings.open_alpha
    return settings


class Generation:
    """The model's settings as they are now, under the `changes` that the caller names."""

    def __init__(self, model: Any, spelling: TextCodec, changes: Mapping[str, Any]) -> None:
        if unknown := [name for name in changes if name not in _KNOWN]:
            names = ", ".join(sorted(_KNOWN))
            raise InputError(f"{unknown[0]} is not a setting that laso applies; these are: {names}")
        # One of each pair would otherwise outrank the other, which the caller has named.
        outranked = {
            f"{end}_new_tokens": None for end in ("min", "max") if f"{end}_length" in changes
        }
        self.config, self.spelling = copy(model.generation_config), spelling
        vars(self.config).update(outranked, **changes)
        stated = model.generation_config.to_diff_dict() | outranked | {**changes}
        given = {
            name: value
            for name, value in stated.items()
            if value is not None and name not in _WITHOUT_EFFECT and (name, value) not in _IDLE
        }
        # A causal model's first token follows its prompt.
        known = _KNOWN if model.config.is_encoder_decoder else _KNOWN - {"forced_bos_token_id"}
        self.applied = {name: value for name, value in given.items() if name in known}
        self.ignored = {name: value for name, value in given.items() if name not in known}
        self._model, self._processed = unwrapped(model), self.applied.keys() & _PROCESSED
        self._named = self.applied.keys() & changes.keys()
        alpha = self.applied.get("length_penalty", ALPHA)
        if not (isinstance(alpha, Real) and abs(float(alpha)) <= 10):
            raise InputTypeError(f"length_penalty must be from -10 to 10, not {alpha!r}")
        ends = set(self._ids("eos_token_id")).difference(self._ids("suppress_tokens"))
        forced = self._ids("forced_bos_token_id"), self._ids("forced_eos_token_id")
        self.vocabulary = TargetVocabulary(tuple(sorted(ends)), *forced, spelling)
        if self._named:
            try:
                self._processors(Input((0,)))  # which check their settings
            except (TypeError, ValueError) as error:
                raise InputError(f"cannot apply the settings {changes}: {error}") from None

    def beam(self, *, constrained: bool) -> Beam:
        """A narrow beam that suits a model would often miss what constraints ask for."""
        width = whole_number("num_beams", self.applied.get("num_beams", BEAM_WIDTH))
        width = max(width, BEAM_WIDTH) if constrained and "num_beams" not in self._named else width
        never = width > 1 and self.applied.get("early_stopping") == "never"
        return Beam(width, stop="sound" if never else "early")

    def settings(self, options: Options) -> SearchConfig:
        return search_settings(self.vocabulary, self.applied, self._named.__contains__, options)

    def limit(self, given: Input | None = None) -> int:
        """The longest output, for a caller who gives none."""
        if "max_new_tokens" in self.applied:
            return whole_number("max_new_tokens", self.applied["max_new_tokens"])
        prompt, source = (given.prompt, given.source) if given else ((), None)
        total = whole_number("max_length", self.applied.get("max_length", 0), least=0)
        if total > len(prompt):
            return total - len(prompt)
        # A translation is about as long as its source.
        guess = 2 * len(source) if isinstance(source, tuple) else 0
        return max(MAX_NEW_TOKENS, min(guess, _LONGEST_GUESS))

    def matchers(self, given: Input) -> list[Matcher[Any]]:
        """The settings that only forbid tokens, which cost less so than as processors."""
        runs = [*self.applied.get("bad_words_ids", ()), *zip(self._ids("suppress_tokens"))]
        not_first = self._ids("begin_suppress_tokens")
        if not (runs or not_first):
            return []
        context = given.prompt + self.vocabulary.forced_start
        return [_Suppress(runs, not_first, context, self.vocabulary.ends)]

    def process(self, inputs: Sequence[Input], *, greedy: bool) -> Process:
        """transformers' own processors, with a set for each input, so that none sees padding.

        Where constraints say what the whole output is, the model's penalties would bend a value,
        and its minimum length would forbid a short one. So only those that were named apply.
        """
        free = not all(each.whole for each in inputs)
        if not (self._processed if free else self._processed & self._named):
            return into_log_probs
        lists = [*map(self._processors, inputs)]
        prompts = [torch.tensor([each.prompt], device=input_device(self._model)) for each in inputs]

        def process(logits: Tensor, owners: Tensor, generated: Tensor) -> Tensor:
            # As in generate(), greedy search processes logits, and a beam log-probabilities.
            scores = logits.float() if greedy else into_log_probs(logits)
            for owner in set(owners.tolist()):
                rows = (owners == owner).nonzero()[:, 0]
                ids = torch.cat([prompts[owner].expand(len(rows), -1), generated[rows]], 1)
                scores[rows] = lists[owner](ids, scores[rows])
            if greedy:
                return into_log_probs(scores).nan_to_num_(-torch.inf, neginf=-torch.inf)
            return scores

        return process

    def _processors(self, given: Input) -> Any:
        model, length = self._model, len(given.prompt)
        config = deepcopy(self.config)
        for name in (*self.ignored, *(self._processed - self._named if given.whole else ())):
            setattr(config, name, None)
        config.max_length = length + given.limit
        if config.min_new_tokens is not None:
            config.min_length = None
        model._prepare_special_tokens(config, device=input_device(model))
        read = given.source if isinstance(given.source, tuple) else given.prompt
        ids = torch.tensor([read], device=input_device(model))
        return model._get_logits_processor(config, length, ids, device=input_device(model))

    def _ids(self, name: str) -> Tokens:
        return token_ids(name, self.applied.get(name))


class _Suppress(Matcher[tuple[bool, Tokens]]):
    """Forbids runs of tokens, even those that start in the prompt, and some first tokens.

    A state says whether no token has come yet, and holds the last few.
    """

    def __init__(
        self, runs: Sequence[Sequence[int]], not_first: Tokens, context: Tokens, ends: Tokens
    ) -> None:
        self._starts: defaultdict[int, list[Tokens]] = defaultdict(list)
        for *start, last in runs:
            self._starts[last].append(tuple(start))
        self._memory = max(map(len, runs), default=1)
        self._not_first, self._context = not_first, context
        self._may_be_empty = not set(ends).intersection(not_first)

    def start(self) -> tuple[bool, Tokens]:
        return True, self._context[-self._memory :]

    def advance(self, state: tuple[bool, Tokens], token: int) -> tuple[bool, Tokens] | None:
        first, recent = state
        starts = self._starts.get(token, ())
        if (first and token in self._not_first) or any(
            not s or recent[-len(s) :] == s for s in starts
        ):
            return None
        return False, (*recent, token)[-self._memory :]

    def accepts(self, state: tuple[bool, Tokens]) -> bool:
        return self._may_be_empty or not state[0]
