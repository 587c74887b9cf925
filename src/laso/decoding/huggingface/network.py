"""A transformers model behind the few calls that decoding makes, whatever its family."""

import inspect
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput

from laso.decoding.output import Tokens


class Source(NamedTuple):
    """What the encoder made of a batch of inputs."""

    hidden: Tensor  # [inputs, length, size]
    mask: Tensor  # [inputs, length]: 0 at padding

    def repeated(self, rows: int) -> "Source":
        """The first input's, for each of `rows` rows, in no more memory."""
        return Source(self.hidden[:1].expand(rows, -1, -1), self.mask[:1].expand(rows, -1))


class Network:
    """`start_token` is the decoder's, and None for a causal model."""

    def __init__(self, model: Any, start_token: int | None) -> None:
        self.model = model
        self.start_token = start_token
        parameters = inspect.signature(model.forward).parameters
        self.cache_name = next(
            (name for name in ("cache", "cache_params") if name in parameters), "past_key_values"
        )
        self._last_only = {"logits_to_keep": 1} if "logits_to_keep" in parameters else {}

    def twin(self, sharing: Iterable[object] = ()) -> "Network":
        """A copy whose modules and settings can change freely, but which shares the weights."""
        shared = (*self.model.parameters(), *self.model.buffers(), *sharing)
        model = deepcopy(self.model, {id(each): each for each in shared})
        return Network(model.eval(), self.start_token)

    def padded(self, inputs: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """The inputs, padded on the right, and a mask that is 0 there."""
        rows = [torch.tensor(tokens) for tokens in inputs]
        # Some families find their positions by skipping the padding token.
        pad = getattr(self.model.config, "pad_token_id", None) or 0
        ids = pad_sequence(rows, batch_first=True, padding_value=max(pad, 0))
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        return ids.to(self.model.device), mask.to(self.model.device)

    def begin(self, inputs: Sequence[Tokens]) -> tuple[Tensor, Source | None]:
        """The tokens that the decoder reads first, and the encoder's output if there is one."""
        ids, mask = self.padded(inputs)
        if self.start_token is None:
            return ids, None
        hidden = self.model.get_encoder()(input_ids=ids, attention_mask=mask)[0]
        return ids.new_full((len(inputs), 1), self.start_token), Source(hidden, mask)

    def run(
        self, tokens: Tensor, source: Source | None, cache: Any, **arguments: Any
    ) -> tuple[Tensor, Any]:
        """The log-probabilities of what follows each row of `tokens`, and the model's cache."""
        if source is None:
            arguments |= {"input_ids": tokens, **self._last_only}
        else:
            arguments |= {
                "decoder_input_ids": tokens,
                "encoder_outputs": BaseModelOutput(source.hidden),
                "attention_mask": source.mask,
            }
        if cache is not None:
            arguments[self.cache_name] = cache
        output = self.model(**arguments, return_dict=True)
        log_probs = output.logits[:, -1].log_softmax(-1, dtype=torch.float32)
        return log_probs, getattr(output, self.cache_name, None)
