"""The slower ways to run a model. Each takes one input at a time, so that none is ever padded."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor

from laso.decoding.huggingface.network import Network, Source
from laso.decoding.output import Tokens


class _State(NamedTuple):
    past: Any
    source: Source | None

    def source_for(self, tokens: Tensor) -> Source | None:
        return self.source and self.source.repeated(len(tokens))


class NoCache:
    """Reads every prefix again from its start: right for any model, and the others' yardstick."""

    name = "none"

    def __init__(self, network: Network) -> None:
        self.network = network

    def start(self, inputs: Sequence[Tokens]) -> tuple[Tensor, _State]:
        return self._run(_State(*self.network.begin(inputs)))

    def step(self, state: _State, tokens: Tensor) -> tuple[Tensor, _State]:
        tokens = tokens.to(state.past.device)
        return self._run(state._replace(past=torch.cat([state.past, tokens[:, None]], 1)))

    def select(self, state: _State, rows: Tensor) -> _State:
        return state._replace(past=state.past[rows.to(state.past.device)])

    def _run(self, state: _State) -> tuple[Tensor, _State]:
        source = state.source_for(state.past)
        return self.network.run(state.past, source, None, use_cache=False)[0], state


class OwnCache:
    """Keeps the model's own cache, with a row for each prefix."""

    name = "own"

    def __init__(self, network: Network) -> None:
        self.network = network

    def start(self, inputs: Sequence[Tokens]) -> tuple[Tensor, _State]:
        tokens, source = self.network.begin(inputs)
        log_probs, cache = self.network.run(tokens, source, None, use_cache=True)
        return log_probs, _State(cache, source)

    def step(self, state: _State, tokens: Tensor) -> tuple[Tensor, _State]:
        source = state.source_for(tokens)
        log_probs, cache = self.network.run(tokens[:, None], source, state.past, use_cache=True)
        return log_probs, state._replace(past=cache)

    def select(self, state: _State, rows: Tensor) -> _State:
        cache = deepcopy(state.past)
        cache.reorder_cache(rows)
        return state._replace(past=cache)
