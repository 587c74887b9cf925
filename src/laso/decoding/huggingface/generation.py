"""What a model's generation settings ask for, and which of them decoding applies."""

from typing import Any, NamedTuple

from laso._errors import InputError
from laso.decoding.constraints.base import Ban, Constraint
from laso.decoding.output import Spelling, Tokens, Vocabulary, token_ids

_APPLIED = {
    "bos_token_id",
    "decoder_start_token_id",
    "eos_token_id",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "bad_words_ids",
    "suppress_tokens",
    "begin_suppress_tokens",
}
_WITHOUT_EFFECT = {
    "_from_model_config",
    "transformers_version",
    "pad_token_id",
    "use_cache",
    "cache_implementation",
    "output_attentions",
    "output_hidden_states",
}


class Generation(NamedTuple):
    applied: dict[str, Any]
    ignored: dict[str, Any]
    start_token: int | None  # of the decoder; None for a causal model
    vocabulary: Vocabulary
    constraints: list[Constraint]


class _NotFirst(Constraint):
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def permits(self, prefix: Tokens) -> bool:
        return len(prefix) > 1 or prefix[0] not in self._tokens


class _NotEmpty(Constraint):
    def accepts(self, tokens: Tokens) -> bool:
        return bool(tokens)


def read_generation(model: Any, spelling: Spelling) -> Generation:
    given = {
        name: value
        for name, value in model.generation_config.to_diff_dict().items()
        if value is not None and name not in _WITHOUT_EFFECT
    }
    # A causal model's first token follows its prompt, so there is no start to force.
    known = _APPLIED if model.config.is_encoder_decoder else _APPLIED - {"forced_bos_token_id"}
    applied = {name: value for name, value in given.items() if name in known}
    ignored = {name: value for name, value in given.items() if name not in known}

    def ids(name: str) -> Tokens:
        return token_ids(name, applied.get(name))

    start = None
    if model.config.is_encoder_decoder:
        if len(starts := ids("decoder_start_token_id") or ids("bos_token_id")) != 1:
            raise InputError("the model's generation_config must name one decoder_start_token_id")
        (start,) = starts
    suppressed, not_first = ids("suppress_tokens"), ids("begin_suppress_tokens")
    ends = tuple(sorted(set(ids("eos_token_id")).difference(suppressed)))
    vocabulary = Vocabulary(ends, ids("forced_bos_token_id"), ids("forced_eos_token_id"), spelling)

    constraints: list[Constraint] = []
    if banned := [*applied.get("bad_words_ids", ()), *([token] for token in suppressed)]:
        constraints.append(Ban(*banned))
    if not_first:
        constraints.append(_NotFirst(not_first))
    if set(ends).intersection(not_first):
        constraints.append(_NotEmpty())
    return Generation(applied, ignored, start, vocabulary, constraints)
