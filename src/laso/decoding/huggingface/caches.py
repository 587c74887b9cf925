"""Three ways to run a model step by step: with no cache, its own, or one that prefixes share."""

from collections import Counter
from collections.abc import Sequence
from copy import copy, deepcopy
from math import inf
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from laso.decoding.huggingface import attention
from laso.decoding.huggingface.attention import Seats, Step, Store
from laso.decoding.huggingface.linear import FastLinear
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


# Spare columns cost memory and attention, and running out of them costs a copy of the store.
_SPARE_STEPS = 4
_MOST_SPARE = 256


class _Rows(NamedTuple):
    """Prefixes. A step from here writes beyond the columns of `sees`, and may drop others."""

    store: Store
    owners: list[int]  # each row's input in the store
    sees: Tensor  # [rows, columns in use]: the row's own tokens
    source: Source | None  # only its shape is read, now that the store holds its keys and values


class SharedCache:
    name = "shared"

    def __init__(self, network: Network) -> None:
        self.reach = _reach(network.model.config)
        self._network = network
        self._backtracks = False
        self._stepper = network.twin(
            sharing=[each for each in network.model.modules() if isinstance(each, FastLinear)]
        )
        for module in self._stepper.model.modules():
            if hasattr(module, "config"):
                module.config._attn_implementation = attention.NAME

    def backtracking(self) -> Self:
        """For a search of one input that comes back to a state after going deeper from it."""
        runner = copy(self)
        runner._backtracks = True
        return runner

    def start(self, inputs: Sequence[Tokens]) -> tuple[Tensor, _Rows]:
        if self._network.start_token is None:
            return self._read_prompts(inputs)
        tokens, source = self._network.begin(inputs)
        assert source is not None
        own, cross = DynamicCache(), DynamicCache()
        cache = EncoderDecoderCache(own, cross)
        log_probs, _ = self._network.run(tokens, source, cache, use_cache=True)
        store = _store(own, tokens)
        store.cross, store.source_mask = cross, source.mask
        sees = torch.ones_like(tokens, dtype=torch.bool)
        return log_probs, _Rows(store, list(range(len(inputs))), sees, source)

    def select(self, state: _Rows, rows: Tensor) -> _Rows:
        owners = [state.owners[row] for row in rows.tolist()]
        return state._replace(owners=owners, sees=state.sees[rows])

    def step(self, state: _Rows, tokens: Tensor) -> tuple[Tensor, _Rows]:
        store, owners, sees, source = state
        if len(live := sorted(set(owners))) < store.inputs:
            moved = store.keep_inputs(live)
            owners = [moved[owner] for owner in owners]
        seats = _seats(owners, store.inputs, sees.device)
        if sees.shape[1] + seats.width > store.capacity:
            sees = _make_room(store, seats, sees, keep_all=self._backtracks)

        positions = sees.sum(1)
        store.positions[seats.inputs, sees.shape[1] + seats.places] = positions
        own = torch.nn.functional.one_hot(seats.places, seats.width).bool()
        sees = torch.cat([sees, own], 1)
        step = Step(store, seats, sees, int(positions.max()))
        with step.current():
            log_probs = self._run(step, store, tokens[:, None], positions[:, None], source)
        return log_probs, _Rows(store, owners, sees, source)

    def _run(
        self, step: Step, store: Store, tokens: Tensor, positions: Tensor, source: Source | None
    ) -> Tensor:
        if source is None:
            return self._stepper.run(tokens, None, step, use_cache=True, position_ids=positions)[0]
        cache = EncoderDecoderCache(step, store.cross)
        return self._stepper.run(tokens, source.repeated(len(tokens)), cache, use_cache=True)[0]

    def _read_prompts(self, prompts: Sequence[Tokens]) -> tuple[Tensor, _Rows]:
        """Padding on the right needs no mask, since no token attends to a later one."""
        network, cache = self._network, DynamicCache()
        ids, mask = network.padded(prompts)
        network.model.base_model(
            ids, attention_mask=torch.ones_like(mask), use_cache=True, **{network.cache_name: cache}
        )
        # Each prompt's last token goes in again as a step, which scores that position alone.
        before_last = torch.arange(ids.shape[1], device=ids.device) < mask.sum(1, keepdim=True) - 1
        rows = _Rows(_store(cache, ids), list(range(len(prompts))), before_last, None)
        return self.step(rows, ids.new_tensor([prompt[-1] for prompt in prompts]))


def _reach(config: Any) -> float:
    """The longest sequence of which every layer attends to the whole."""
    layers = DynamicCache(config=config).layers
    if any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers):
        raise NotImplementedError("the model caches more than keys and values")
    return min((getattr(layer, "sliding_window", inf) for layer in layers), default=inf)


def _store(cache: Any, tokens: Tensor) -> Store:
    positions = torch.arange(tokens.shape[1], device=tokens.device).repeat(len(tokens), 1)
    keys, values = [layer.keys for layer in cache.layers], [layer.values for layer in cache.layers]
    cache.layers.clear()
    return Store(keys, values, positions)


def _seats(owners: list[int], inputs: int, device: torch.device) -> Seats:
    taken: Counter[int] = Counter()
    places = []
    for owner in owners:
        places.append(taken[owner])
        taken[owner] += 1
    width = max(places) + 1
    in_order = len(owners) == inputs * width and owners == sorted(owners)
    grid = torch.tensor([owners, places], device=device)
    return Seats(grid[0], grid[1], width, in_order)


def _make_room(store: Store, seats: Seats, sees: Tensor, *, keep_all: bool) -> Tensor:
    """Drop the columns that no row reads, which in a beam are most. Gives the new `sees`."""
    readers = sees.new_zeros(store.inputs, sees.shape[1], dtype=torch.int32)
    read = (readers.index_add_(0, seats.inputs, sees.int()) > 0) | keep_all
    count = int(read.sum(1).max())
    columns = read.int().argsort(dim=1, descending=True, stable=True)[:, :count]
    spare = min(max(_SPARE_STEPS * seats.width, count // 4), _MOST_SPARE)
    store.keep_columns(columns, max(spare, seats.width))
    return sees.gather(1, columns[seats.inputs])
