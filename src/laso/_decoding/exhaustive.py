"""Branch and bound for batched models: depth first, but many prefixes of a length at a time."""

from itertools import chain
from typing import Any

from laso._decoding.models import Batch, Stepper
from laso._decoding.output import Output
from laso._decoding.problem import Prefix, Task
from laso._search.result import Result

_ROWS = 64  # memory holds a model state of at most this many rows for each length


def branch_and_bound(task: Task, stepper: Stepper, inputs: Any) -> Result[Output]:
    """Search on from whatever the task's ranking already holds."""
    # Each batch waits with the extensions of its rows that are still to be tried, the best last.
    stack: list[tuple[Batch, list[tuple[Prefix, int]]]] = []
    batch, prefixes, nodes = stepper.start(inputs), [Prefix()], 1
    children: list[tuple[Prefix, int]] = []

    def out_of_budget(row: int) -> Result[Output]:
        untried = chain(children, *(rest for _, rest in stack))
        return task.result([*prefixes[row:], *(child for child, _ in untried)], spent=True)

    while prefixes:
        children = []
        for row, prefix in enumerate(prefixes):
            if task.overdrawn:
                return out_of_budget(row)
            task.expanded += 1
            extensions = task.extensions(prefix, batch.rows[row], prune=True)
            for child in filter(task.promising, extensions):
                if nodes == task.settings.max_nodes:
                    return out_of_budget(row + 1)
                nodes += 1
                task.offer(child)
                if not child.goal:
                    children.append((child, row))
        batch.rows.clear()
        stack.append((batch, sorted(children, key=lambda child: child[0].log_prob)))

        prefixes = []
        while stack and not prefixes:
            batch, children = stack[-1]
            chosen = [child for child in children[-_ROWS:] if task.promising(child[0])]
            del children[-_ROWS:]
            if not children:
                stack.pop()
            if chosen:
                prefixes, rows = [child for child, _ in chosen], [row for _, row in chosen]
                batch = stepper.advance(batch, rows, [prefix.tokens[-1] for prefix in prefixes])
    return task.result()
