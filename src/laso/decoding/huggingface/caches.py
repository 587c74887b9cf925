"""Three ways to run a model step by step: with no cache, its own, or one that prefixes share.

Each is a `BatchModel` of `Input`s, but gives logits. `Scored` turns those into scores.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from math import inf
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache, PreTrainedConfig
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from laso.decoding.huggingface import attention
from laso.decoding.huggingface.attention import Slots, StepCache, Store
from laso.decoding.huggingface.network import EncoderOutput, Input, WrappedModel
from laso.decoding.models import BatchModel

# Spare columns cost memory and attention, and running out of them costs a copy of the store.
_SPARE_STEPS = 4
_MOST_SPARE = 256

# From logits, each row's input, and the tokens that each row has generated, to scores.
Process: TypeAlias = Callable[[Tensor, Tensor, Tensor], Tensor]


def log_probs(logits: Tensor, *_: Tensor) -> Tensor:
    return logits.log_softmax(-1, dtype=torch.float32)


def into_log_probs(logits: Tensor, *_: Tensor) -> Tensor:
    """May overwrite the logits: on a CPU, fresh memory for each step costs more than the sums."""
    if logits.is_cpu and logits.dtype == torch.float32 and logits.is_contiguous():
        return torch.log_softmax(logits, -1, out=logits)
    return log_probs(logits)


class Scored:
    """A model whose logits go through the `Process` that is chosen for each batch of inputs."""

    def __init__(
        self, runner: BatchModel, choose: Callable[[Any], Process] = lambda inputs: log_probs
    ) -> None:
        self._runner = runner
        self._choose = choose

    def start(self, inputs: Any) -> tuple[Tensor, Any]:
        logits, state = self._runner.start(inputs)
        owners = torch.arange(len(logits), device=logits.device)
        process, generated = self._choose(inputs), owners.new_empty(len(logits), 0)
        return process(logits, owners, generated), (state, process, owners, generated)

    def select(self, state: Any, rows: Tensor) -> Any:
        inner, process, owners, generated = state
        rows = rows.to(owners.device)
        return self._runner.select(inner, rows), process, owners[rows], generated[rows]

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        inner, process, owners, generated = state
        logits, inner = self._runner.step(inner, tokens := tokens.to(owners.device))
        generated = torch.cat([generated, tokens[:, None]], 1)
        return process(logits, owners, generated), (inner, process, owners, generated)


class _Past(NamedTuple):
    owners: Tensor  # each row's input
    pasts: dict[int, Any]  # of each input that has rows: their ids, or the model's cache
    sources: list[EncoderOutput | None]


class NoCache:
    """Reads every prefix again from its start, which is right for any model.

    Inputs go through the model one at a time, so that none is ever padded.
    """

    name = "none"

    def __init__(self, network: WrappedModel) -> None:
        self._network = network

    def start(self, inputs: Sequence[Input]) -> tuple[Tensor, _Past]:
        starts = [self._network.begin([each]) for each in inputs]
        logits, pasts = zip(
            *(self._read(each.ids, each.source, None) for each in starts), strict=True
        )
        owners = torch.arange(len(inputs), device=logits[0].device)
        sources = [each.source for each in starts]
        return torch.cat(logits), _Past(owners, dict(enumerate(pasts)), sources)

    def select(self, state: _Past, rows: Tensor) -> _Past:
        owners, pasts = state.owners[rows], {}
        for owner in sorted(set(owners.tolist())):
            places = (state.owners == owner).cumsum(0) - 1
            pasts[owner] = self._reordered(state.pasts[owner], places[rows[owners == owner]])
        return _Past(owners, pasts, state.sources)

    def step(self, state: _Past, tokens: Tensor) -> tuple[Tensor, _Past]:
        parts, pasts = [], {}
        for owner, past in state.pasts.items():
            ids, source = tokens[state.owners == owner, None], state.sources[owner]
            logits, pasts[owner] = self._read(ids, source and source.repeated(len(ids)), past)
            parts.append(logits)
        order = state.owners.argsort(stable=True).argsort()
        return torch.cat(parts)[order], state._replace(pasts=pasts)

    def _read(self, ids: Tensor, source: EncoderOutput | None, past: Any) -> tuple[Tensor, Any]:
        ids = ids if past is None else torch.cat([past, ids.to(past.device)], 1)
        return self._network.run(ids, source, None, use_cache=False)[0][:, 0], ids

    def _reordered(self, past: Any, rows: Tensor) -> Any:
        return past[rows.to(past.device)]


class OwnCache(NoCache):
    """Keeps the model's own cache for each input, with a row for each prefix."""

    name = "own"

    def _read(self, ids: Tensor, source: EncoderOutput | None, past: Any) -> tuple[Tensor, Any]:
        logits, cache = self._network.run(ids, source, past, use_cache=True)
        return logits[:, 0], cache

    def _reordered(self, past: Any, rows: Tensor) -> Any:
        cache = deepcopy(past)
        cache.reorder_cache(rows)
        return cache


class _Rows(NamedTuple):
    """Prefixes. A step from here writes beyond the columns of `sees`, and may drop others."""

    store: Store
    owners: list[int]  # each row's input in the store
    sees: Tensor  # [rows, columns in use]: the row's own tokens
    positions: Tensor  # [rows, 1]: of each row's next token
    source: EncoderOutput | None  # only its shape is read: the store holds its keys and values


class SharedCache:
    """All the prefixes of an input read one row of the cache, which is never reordered.

    Set `backtracks` for a search of one input that returns to a state after going on from it.
    """

    name = "shared"

    def __init__(self, network: WrappedModel) -> None:
        self.backtracks = False
        self._network = network
        self._stepper = network.clone(_with_shared_attention({}))

    def start(self, inputs: Sequence[Input]) -> tuple[Tensor, _Rows]:
        ids, source, mask, positions = self._network.begin(inputs)
        own, cross = DynamicCache(), DynamicCache()
        columns = torch.arange(ids.shape[1], device=ids.device).repeat(len(ids), 1)
        if source is None:
            padding: dict[str, Any] = {"attention_mask": mask, "position_ids": positions}
            logits, _ = self._network.run(ids, None, own, use_cache=True, **padding)
        else:
            logits, _ = self._network.run(
                ids, source, EncoderDecoderCache(own, cross), use_cache=True
            )
        layers: list[Any] = own.layers
        keys, values = [each.keys for each in layers], [each.values for each in layers]
        positions = columns if positions is None else positions
        source_mask = None if source is None or source.mask is None else source.mask.clone()
        store = Store(keys, values, positions.clone(), cross, source_mask)
        sees = torch.ones_like(ids, dtype=torch.bool) if mask is None else mask != 0
        return logits[:, 0], _Rows(store, [*range(len(ids))], sees, positions[:, -1:] + 1, source)

    def select(self, state: _Rows, rows: Tensor) -> _Rows:
        store, owners, sees, positions, source = state
        kept, rows = [owners[row] for row in rows.tolist()], rows.to(sees.device)
        return _Rows(store, kept, sees[rows], positions[rows], source)

    def step(self, state: _Rows, tokens: Tensor) -> tuple[Tensor, _Rows]:
        store, owners, sees, positions, source = state
        if len(live := sorted(set(owners))) < store.inputs:
            moved = store.keep_inputs(live)
            owners = [moved[owner] for owner in owners]
        slots = _slots(owners, store.inputs, sees.device)
        if sees.shape[1] + slots.width > store.capacity:
            sees = _make_room(store, slots, sees, keep_all=self.backtracks)

        store.positions[slots.inputs, sees.shape[1] + slots.places] = positions[:, 0]
        sees = torch.cat([sees, nn.functional.one_hot(slots.places, slots.width).bool()], 1)
        step, ids = (
            StepCache(store, slots, sees, int(positions.max())),
            tokens.to(sees.device)[:, None],
        )
        with step.current():
            if source is None:
                logits, _ = self._stepper.run(
                    ids, None, step, use_cache=True, position_ids=positions
                )
            else:
                cache = EncoderDecoderCache(step, store.cross)
                logits, _ = self._stepper.run(ids, source.repeated(len(ids)), cache, use_cache=True)
        return logits[:, 0], _Rows(store, owners, sees, positions + 1, source)


def shared_reach(config: Any) -> float:
    """The longest sequence for the shared cache: every layer attends to all of it, in one way."""
    config = config.get_text_config(decoder=True)
    layers = DynamicCache(config=config).layers
    if any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers):
        return 0  # the model caches more than keys and values
    reach = min((getattr(layer, "sliding_window", inf) for layer in layers), default=inf)
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") in ("longrope", "dynamic"):  # these change with the longest row
        reach = min(
            reach, rope.get("original_max_position_embeddings", config.max_position_embeddings)
        )
    return reach


def _with_shared_attention(configs: dict[int, Any]) -> Callable[[Any], nn.Module]:
    def change(module: Any) -> Any:
        if isinstance(config := vars(module).get("config"), PreTrainedConfig):
            if id(config) not in configs:
                configs[id(config)] = copy(config)
                # The public setter would also reach into sub-configs, which are not copies.
                configs[id(config)]._attn_implementation_internal = attention.NAME
            module.config = configs[id(config)]
        return module

    return change


def _slots(owners: list[int], inputs: int, device: torch.device) -> Slots:
    taken: Counter[int] = Counter()
    places = []
    for owner in owners:
        places.append(taken[owner])
        taken[owner] += 1
    width = max(places) + 1
    in_order = len(owners) == inputs * width and owners == sorted(owners)
    grid = torch.tensor([owners, places], device=device)
    return Slots(grid[0], grid[1], width, in_order)


def _make_room(store: Store, slots: Slots, sees: Tensor, *, keep_all: bool) -> Tensor:
    """Drop the columns that no row reads, which in a beam are most. Gives the new `sees`."""
    readers = sees.new_zeros(store.inputs, sees.shape[1], dtype=torch.int32)
    read = (readers.index_add_(0, slots.inputs, sees.int()) > 0) | keep_all
    count = int(read.sum(1).max())
    columns = read.int().argsort(dim=1, descending=True, stable=True)[:, :count]
    spare = min(max(_SPARE_STEPS * slots.width, count // 4), _MOST_SPARE)
    store.keep_columns(columns, max(spare, slots.width))
    return sees.gather(1, columns[slots.inputs])
