"""Choosing the few layers that have to stay in float, in a number of trials that grows slowly.

A trial converts and runs the whole model, so one for each layer would take time that grows with
the square of the layers. The layers' errors add up, though, and most of the sum comes from a few.
So layers are tried in runs, and only the most harmful runs are halved and tried again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

_TRIALS_FOR_EACH_DOUBLING = 4


def fewest_exceptions(
    sizes: Sequence[int],
    harm: Callable[[range], float],
    suffices: Callable[[frozenset[int]], bool],
) -> frozenset[int] | None:
    """A small set of layers, by number, whose staying in float `suffices`; None if all do not.

    `sizes` counts each layer's weights. `harm` is the error when only those layers are quantized.
    """
    everything = frozenset(range(len(sizes)))
    if suffices(frozenset()):
        return frozenset()
    if not suffices(everything):
        return None
    trials = _TRIALS_FOR_EACH_DOUBLING * math.ceil(math.log2(len(sizes)))
    ranked = _ranked(sizes, harm, trials)
    too_few, enough = 0, len(ranked)
    while enough - too_few > 1:
        count = (too_few + enough) // 2
        if suffices(frozenset(ranked[:count])):
            enough = count
        else:
            too_few = count
    return _pruned(ranked[:enough], suffices, trials)


def _ranked(sizes: Sequence[int], harm: Callable[[range], float], trials: int) -> list[int]:
    """The most harmful first. Among layers that were not told apart, the smallest cost least."""
    squared_errors = {range(len(sizes)): math.inf}
    for _ in range(trials // 2):
        runs = [run for run in squared_errors if len(run) > 1]
        if not runs:
            break
        worst = max(runs, key=squared_errors.__getitem__)
        del squared_errors[worst]
        for half in worst[: len(worst) // 2], worst[len(worst) // 2 :]:
            squared_errors[half] = harm(half) ** 2
    shares = {layer: error / len(run) for run, error in squared_errors.items() for layer in run}
    return sorted(shares, key=lambda layer: (-shares[layer], sizes[layer]))


def _pruned(
    ranked: list[int], suffices: Callable[[frozenset[int]], bool], trials: int
) -> frozenset[int]:
    """Without those that the ranking took needlessly. The last is known to be needed."""
    kept, pending = frozenset(ranked), [ranked[:-1]]
    while pending and trials:
        group = pending.pop()
        if not group:
            continue
        trials -= 1
        if suffices(kept.difference(group)):
            kept = kept.difference(group)
        elif len(group) > 1:
            pending += [group[: len(group) // 2], group[len(group) // 2 :]]
    return kept
