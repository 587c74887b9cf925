"""Finds the fastest ways to run a model that give what reading each prefix afresh gives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from laso._errors import InputError
from laso.decoding.huggingface.caches import NoCache, OwnCache, SharedCache
from laso.decoding.huggingface.linear import use_onednn
from laso.decoding.huggingface.network import Network
from laso.decoding.output import Tokens

R = TypeVar("R", NoCache, OwnCache, SharedCache)

# A small search: inputs of unequal length, then the rows that go on at each step, and their tokens.
# Rows repeat, swap and die, so a cache that is left unordered cannot pass.
_INPUTS = [(5, 4, 7, 4, 6, 6), (7, 5)]
_STEPS = [([0, 0, 1], [6, 7, 4]), ([1, 0, 1, 2], [4, 6, 5, 7]), ([2, 1], [7, 6])]


class Runners(NamedTuple):
    network: Network
    shared: SharedCache | None
    plain: OwnCache | NoCache  # for models, or lengths, that the shared cache cannot serve


def choose_runners(original: Network, *, onednn: bool) -> Runners:
    plain, kind = original.twin(), type(original.model).__name__
    try:
        expected = _search(NoCache(plain))
    except Exception as error:  # an unknown architecture may fail in any way at all
        raise InputError(f"a {kind} cannot be run on token ids alone: {error}") from error
    if plain.start_token is None and _looks_ahead(plain):
        raise InputError(f"this {kind} reads both ways, so it cannot generate from left to right")

    def tried(make: Callable[[], R]) -> R | None:
        try:
            runner = make()
            return runner if _close(_search(runner), expected, plain.model.dtype) else None
        except Exception:
            return None

    def on_onednn() -> NoCache:
        fast = plain.twin()
        use_onednn(fast.model)
        return NoCache(fast)

    basic = (onednn and tried(on_onednn)) or NoCache(plain)
    shared, own = tried(lambda: SharedCache(basic.network)), tried(lambda: OwnCache(basic.network))
    return Runners(basic.network, shared, own or basic)


def _close(found: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    tolerance = 1e-4 if torch.finfo(dtype).bits >= 32 else 0.1
    possible = expected > torch.finfo(torch.float16).min
    return bool((found - expected)[possible].abs().mean() <= tolerance * expected[possible].std())


@torch.inference_mode()
def _looks_ahead(network: Network) -> bool:
    """Whether later tokens change the scores at the first."""
    first, *rest = _INPUTS[0]
    ids, mask = network.padded([(first, *rest), (first, *[first] * len(rest))])
    one, other = network.model(ids, attention_mask=mask, use_cache=False).logits[:, 0].float()
    return bool(one.isfinite().all()) and not _close(one, other, network.model.dtype)


@torch.inference_mode()
def _search(runner: Any) -> Tensor:
    """The log-probabilities of every prefix of the small search, in a fixed order."""
    scores: dict[tuple[int, ...], Tensor] = {}
    for owners in [(0, 1)] if isinstance(runner, SharedCache) else [(0,), (1,)]:
        scores |= _search_inputs(runner, owners)
    return torch.stack([scores[prefix] for prefix in sorted(scores)])


def _search_inputs(runner: Any, owners: Sequence[int]) -> dict[Tokens, Tensor]:
    """A prefix is named by its input's index, and then its tokens."""
    level: list[Tokens] = [(index,) for index in range(len(_INPUTS))]
    held = [prefix for prefix in level if prefix[0] in owners]
    log_probs, state = runner.start([_INPUTS[owner] for owner in owners])
    scores = dict(zip(held, log_probs, strict=True))
    for rows, tokens in _STEPS:
        level = [(*level[row], token) for row, token in zip(rows, tokens, strict=True)]
        if not (children := [prefix for prefix in level if prefix[0] in owners]):
            break
        moves = [(held.index(child[:-1]), child[-1]) for child in children]
        parents, last = torch.tensor(moves, device=log_probs.device).T.contiguous()
        log_probs, state = runner.step(runner.select(state, parents), last)
        scores |= zip(children, log_probs, strict=True)
        held = children
    return scores
