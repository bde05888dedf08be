"""`rejection_resample`: drops elements at random, so that their classes have the wanted shares."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import SupportsIndex

import numpy as np

from edgeflow.data.capture import Captured
from edgeflow.data.dataset import Dataset
from edgeflow.data.elements import Element, array_of, call_seeded
from edgeflow.data.ordering import random_integers
from edgeflow.data.stage import UNKNOWN_CARDINALITY, Draws, Pass, Step

# Each class starts with this count, so that the first few elements do not decide the estimate.
_PRIOR_COUNT = 10.0


@dataclass(frozen=True, eq=False)
class Resampled(Step):
    """Without `initial` shares, those of the elements so far are taken."""

    classifier: Captured
    target: list[float]
    initial: list[float] | None
    seed: int | None
    draws: Draws = field(compare=False)

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def calls_python(self) -> bool:
        return True

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        self.classifier.warn_of_changes()
        return islice(self._kept(run), start, None)

    def _kept(self, run: Pass) -> Iterator[Element]:
        bits = random_integers(run.seed(self.draws))
        counts = [_PRIOR_COUNT] * len(self.target)
        for seed, element in enumerate(self.upstream.elements(run, 0), run.seed(self.draws)):
            label = array_of(call_seeded(self.classifier.function, element, seed))
            number = operator.index(label.item())
            if not 0 <= number < len(counts):
                raise ValueError(f"class_func gave {number}, and there are {len(counts)} classes")
            counts[number] += 1
            shares = zip(self.target, self.initial or counts, strict=True)
            ratios = [wanted / present for wanted, present in shares]
            if next(bits) / 2**64 < ratios[number] / max(ratios):
                yield Element((None, element.layout), [label, *element.leaves])


def rejection_resample(
    class_func: Callable[..., SupportsIndex],
    target_dist: Sequence[float],
    initial_dist: Sequence[float] | None = None,
    seed: int | None = None,
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`. Each element that is kept becomes a pair of its class and itself."""
    target = np.asarray(target_dist, float)
    if target.ndim != 1 or not target.any() or not (target >= 0).all():
        raise ValueError(f"target_dist has a share of 0 or more for each class, not {target}")
    initial = None if initial_dist is None else np.asarray(initial_dist, float)
    if initial is not None and (initial.shape != target.shape or not (initial > 0).all()):
        raise ValueError(f"initial_dist needs {len(target)} positive shares, not {initial}")
    shares = target.tolist(), None if initial is None else initial.tolist()

    def resampled(dataset: Dataset) -> Dataset:
        return Dataset(Resampled(dataset.stage, Captured(class_func), *shares, seed, Draws(seed)))

    return resampled
