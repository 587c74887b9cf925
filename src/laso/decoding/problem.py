"""One input's decoding problem: which tokens may follow, and how outputs rank.

Every search loop goes through a `DecodingProblem`, so they cannot disagree on either.
"""

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from laso._search.result import Result, StopReason
from laso.decoding.constraints.base import Require, Unmet
from laso.decoding.output import Output, Ranking, Tokens, token_ids
from laso.decoding.scores import Row
from laso.decoding.settings import Settings

_REFUSALS_PER_NODE = 10


class Prefix(NamedTuple):
    tokens: Tokens = ()
    token_log_probs: tuple[float, ...] = ()
    log_prob: float = 0.0
    ended: bool = False  # its last token is an end token
    goal: bool = False  # it has ended, or reached the length limit


class DecodingProblem:
    def __init__(self, settings: Settings, index: int = 0, limit: int | None = None) -> None:
        self.settings = settings
        self.vocabulary = settings.vocabulary
        self.limit = limit or settings.max_new_tokens
        self.constraints = settings.constraints(index)
        self.requirements = [each for each in self.constraints if isinstance(each, Require)]
        identity = attrgetter("text" if self.vocabulary.spelling else "tokens")
        self.ranking = Ranking(settings.n_best, identity)
        self.expanded = 0
        self.refused = 0  # tokens that a constraint turned down

    @property
    def overdrawn(self) -> bool:
        """Refused tokens become no nodes, yet cost time, so the budget limits them as well."""
        return self.refused > _REFUSALS_PER_NODE * self.settings.max_nodes

    def extensions(self, prefix: Prefix, row: Row, *, prune: bool = False) -> Iterator[Prefix]:
        """The legal ways to add a token, best first. `prune` stops where none can be ranked."""
        if forced := self._forced(len(prefix.tokens)):
            return self._legal(prefix, ((token, 0.0) for token in forced), forced=True)

        def in_reach(log_prob: float) -> bool:
            # By tokens as well as score, or flat scores would have every losing tie looked at.
            return self.ranking.has_room_for(
                self._at_limit(prefix.log_prob + log_prob), prefix.tokens
            )

        moves = row.best_first(self._allowed(prefix), in_reach if prune else lambda _: True)
        return self._legal(prefix, moves)

    def advances(self, prefix: Prefix, row: Row) -> Iterator[Prefix]:
        """The legal extensions that start or continue a required phrase, however unlikely."""
        if not self.requirements or self._forced(len(prefix.tokens)):
            return iter(())
        wanted = {rest[0] for phrase in self._unmet(prefix) for rest in phrase.remainders}
        return self._among(wanted, prefix, row)

    def shortfall(self, prefix: Prefix) -> int:
        """How many tokens of required phrases are still to come."""
        # One phrase at most is under way, or repeating a shared start would pass for progress.
        unmet = self._unmet(prefix)
        begun = max((phrase.length - phrase.needs for phrase in unmet), default=0)
        return sum(phrase.length for phrase in unmet) - begun

    def score(self, prefix: Prefix) -> float:
        return self._normalised(prefix, ended=prefix.ended)

    def worth(self, prefix: Prefix) -> float:
        """A goal's score. Any other prefix counts as if it had just ended, so that a beam of one
        stops at its first end token whether or not that token counts in the length."""
        return self._normalised(prefix, ended=prefix.ended or not prefix.goal)

    def bound(self, prefix: Prefix) -> float:
        """No output that starts so scores more: log P cannot rise, nor L pass the limit."""
        return self.score(prefix) if prefix.goal else self._at_limit(prefix.log_prob)

    def promising(self, prefix: Prefix) -> bool:
        return self.ranking.has_room_for(self.bound(prefix), prefix.tokens)

    def offer(self, prefix: Prefix) -> None:
        """Let a prefix that a search has kept compete, if it counts as an output."""
        if not (prefix.goal or self._ranks_unended(prefix)):
            return
        score, tokens = self.score(prefix), prefix.tokens
        if self.ranking.has_room_for(score, tokens):
            spelling = self.vocabulary.spelling
            text = spelling.text(self._content(prefix)) if spelling else ""
            finished = prefix.ended and not self._forced(len(tokens) - 1)
            self.ranking.add(
                Output(score, tokens, prefix.log_prob, prefix.token_log_probs, finished, text)
            )

    def result(
        self, waiting: Collection[Prefix] = (), *, lossy: bool = False, spent: bool = False
    ) -> Result[Output]:
        """`waiting` was never expanded; a `lossy` search dropped prefixes that might have won."""
        outputs, floor = tuple(self.ranking.outputs), self.ranking.floor
        beaten = all(self.bound(prefix) <= floor for prefix in waiting)
        optimal = bool(outputs) and beaten and not (lossy or spent)
        reason: StopReason = "found" if self.ranking.full or waiting else "exhausted"
        return Result(outputs, optimal, "budget" if spent else reason, self.expanded)

    def _at_limit(self, log_prob: float) -> float:
        return float(log_prob / self.limit**self.settings.alpha)

    def _normalised(self, prefix: Prefix, *, ended: bool) -> float:
        length = len(prefix.tokens) - (ended and not self.settings.count_eos)
        return float(prefix.log_prob / max(length, 1) ** self.settings.alpha)

    def _ranks_unended(self, prefix: Prefix) -> bool:
        if not self.settings.rank_prefixes:
            return False
        content = self._content(prefix)
        return bool(content) and all(each.accepts(content) for each in self.constraints)

    def _forced(self, position: int) -> Tokens:
        if position == self.limit - 1 and self.vocabulary.forced_ends:
            return self.vocabulary.forced_ends
        return self.vocabulary.forced_start[position : position + 1]

    def _content(self, prefix: Prefix) -> Tokens:
        """What constraints and the text are made of."""
        return prefix.tokens[len(self.vocabulary.forced_start) : len(prefix.tokens) - prefix.ended]

    def _unmet(self, prefix: Prefix) -> list[Unmet]:
        content = self._content(prefix)
        return [phrase for each in self.requirements for phrase in each._unmet(content)]

    def _allowed(self, prefix: Prefix) -> set[int] | None:
        if not self.constraints:
            return None
        content = self._content(prefix)
        answers = (each.allowed(content) for each in self.constraints)
        limits = [set(token_ids("allowed tokens", ids)) for ids in answers if ids is not None]
        room = self.limit - len(prefix.tokens) - bool(self.vocabulary.forced_ends)
        for phrase in self._unmet(prefix):
            if phrase.needs >= room:  # now or never
                limits.append({rest[0] for rest in phrase.remainders if len(rest) == room})
        return set.intersection(*limits) if limits else None

    def _among(self, wanted: set[int], prefix: Prefix, row: Row) -> Iterator[Prefix]:
        allowed = self._allowed(prefix)
        among = wanted if allowed is None else wanted.intersection(allowed)
        return self._legal(prefix, row.best_first(among=among))

    def _legal(
        self, prefix: Prefix, moves: Iterable[tuple[int, float]], *, forced: bool = False
    ) -> Iterator[Prefix]:
        last = len(prefix.tokens) + 1 == self.limit
        opening = forced and not (last and self.vocabulary.forced_ends)
        for token, log_prob in moves:
            ended = not opening and (forced or token in self.vocabulary.ends)
            tokens, log_probs = (*prefix.tokens, token), (*prefix.token_log_probs, log_prob)
            child = Prefix(tokens, log_probs, prefix.log_prob + log_prob, ended, ended or last)
            if not self.constraints or self._passes(child):
                yield child
            else:
                self.refused += 1

    def _passes(self, prefix: Prefix) -> bool:
        content, constraints = self._content(prefix), self.constraints
        if content and not prefix.ended and not all(each.permits(content) for each in constraints):
            return False
        return not prefix.goal or all(each.accepts(content) for each in constraints)
