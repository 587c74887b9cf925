"""Text to tokens and back, within the model's context."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from laso._errors import InputError, InputTypeError
from laso.decoding.output import Spelling, Tokens, token_ids

_ASSUMED_CONTEXT = 16_384  # where neither the model nor its tokenizer states one
_CHARACTERS_READ = 32  # for each token of context


class Input(NamedTuple):
    tokens: Tokens
    limit: int  # the most tokens that may be generated
    text: str | None  # as it was given, for a trace's title


class Reader:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._causal = not model.config.is_encoder_decoder
        self._size = model.get_input_embeddings().weight.shape[0]
        self._positions = _positions(model.config.get_text_config(decoder=True))
        stated = getattr(tokenizer, "model_max_length", None) or 10**9
        self.context: int = self._positions or (stated if stated < 10**9 else _ASSUMED_CONTEXT)
        self.spelling = TextSpelling(tokenizer, target=not self._causal)

    def read(self, text: str | Sequence[int], name: str, limit: int, *, truncate: bool) -> Input:
        """`name` is what to call the input in an error."""
        part = self._enough_of(text, name) if isinstance(text, str) else text
        tokens, special = self._encode(part, name)
        room = self.context
        if self._causal:
            room -= min(limit, self.context // 2) if truncate else 1
        if len(tokens) > room and not truncate:
            over = "" if part is text else "over "
            raise InputError(
                f"{name} has {over}{len(tokens):,} tokens, but the model can take {room:,}; "
                "shorten it, or ask to truncate"
            )
        if (excess := len(tokens) - room) > 0:
            ordinary = [at for at, is_special in enumerate(special) if not is_special]
            cut = set(ordinary[:excess] if self._causal else ordinary[-excess:])
            tokens = tuple(token for at, token in enumerate(tokens) if at not in cut)
        most = self.context - len(tokens) if self._causal else self._positions or limit
        return Input(tokens, min(limit, most), text if isinstance(text, str) else None)

    def _enough_of(self, text: str, name: str) -> str:
        """Of a huge text, just a part that still overflows the context, to save reading it all."""
        size = _CHARACTERS_READ * self.context
        if len(text) <= size:
            return text
        part = text[-size:] if self._causal else text[:size]
        return part if len(self._encode(part, name)[0]) > 2 * self.context else text

    def _encode(self, text: str | Sequence[int], name: str) -> tuple[Tokens, Sequence[int]]:
        if isinstance(text, str):
            _check_unicode(text, name)
            encoded = self._tokenizer(text, return_special_tokens_mask=True, verbose=False)
            tokens, special = tuple(encoded["input_ids"]), encoded["special_tokens_mask"]
        elif isinstance(text, Sequence) or getattr(text, "ndim", None) == 1:
            tokens = token_ids(name, text)
            special = [0] * len(tokens)
        elif isinstance(text, Mapping):
            raise InputTypeError(
                f'{name} is a mapping; of a tokenizer\'s output, pass ["input_ids"]'
            )
        else:
            raise InputTypeError(f"{name} must be text or a list of token ids, not {text!r}")
        if not tokens:
            if self._tokenizer.bos_token_id is None:
                raise InputError(f"{name} is empty, and the model has no token to start from")
            tokens, special = (self._tokenizer.bos_token_id,), [1]
        if max(tokens) >= self._size:
            raise InputError(f"{name} holds token {max(tokens)}, but the model has {self._size}")
        return tokens, special


class TextSpelling(Spelling):
    def __init__(self, tokenizer: Any, *, target: bool) -> None:
        self.tokenizer = tokenizer
        self._side = "text_target" if target else "text"

    @property
    def key(self) -> Hashable:
        return self.tokenizer, len(self.tokenizer), self._side

    def tokenize(self, texts: Sequence[str]) -> Sequence[Sequence[int]]:
        for text in texts:
            _check_unicode(text, f"the phrase {text!r}")
        runs: list[list[int]] = self.tokenizer(**{self._side: texts}, add_special_tokens=False)[
            "input_ids"
        ]
        for text, run in zip(texts, runs, strict=True):
            if not run or (
                self.tokenizer.unk_token_id in run and self.tokenizer.unk_token not in text
            ):
                raise InputError(f"the model's vocabulary cannot spell {text!r}")
        return runs

    def text(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def literal(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))


def _check_unicode(text: str, name: str) -> None:
    """Python turns an argument's undecodable bytes into surrogates, which tokenizers choke on."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{name} holds {text[error.start]!a}, which is not a character") from None


def _positions(config: Any) -> int | None:
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length the model changes its rotation, which spoils all that is cached.
        return int(rope["original_max_position_embeddings"])
    names = ("max_position_embeddings", "max_decoder_position_embeddings", "max_seq_len")
    stated = (getattr(config, name, None) for name in names)
    return next((count for count in stated if isinstance(count, int) and count > 0), None)
