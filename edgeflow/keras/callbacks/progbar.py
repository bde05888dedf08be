"""`keras.utils.Progbar`: the progress bar of `fit`, for a loop of the user's own."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import ArrayLike

from edgeflow.keras.callbacks.progress import ProgressBar


class Progbar:
    """Shows the mean of each value over the steps, or the last one of a stateful metric."""

    def __init__(
        self,
        target: int | None,
        *,
        verbose: int = 1,
        stateful_metrics: Collection[str] | None = None,
    ) -> None:
        self.target, self.verbose = target, verbose
        self.stateful_metrics = set(stateful_metrics or ())
        self._seen = 0
        self._totals: dict[str, tuple[float, int]] = {}  # a weighted sum, and its weight
        self._bar = ProgressBar(animated=verbose == 1)
        self._bar.params = {"steps": target}
        self._bar.on_test_begin()

    def update(
        self,
        current: int,
        values: Iterable[tuple[str, ArrayLike]] | None = None,
        finalize: bool | None = None,
    ) -> None:
        """`current` steps are done. The line ends at the target, or as `finalize` says."""
        steps, self._seen = max(current - self._seen, 1), current
        for name, value in values or ():
            is_new = name in self.stateful_metrics or name not in self._totals
            total, weight = (0.0, 0) if is_new else self._totals[name]
            self._totals[name] = total + steps * float(np.asarray(value).mean()), weight + steps
        if finalize is None:
            finalize = self.target is not None and current >= self.target
        if self.verbose:
            means = {name: total / weight for name, (total, weight) in self._totals.items()}
            self._bar.on_test_batch_end(current - 1, means)
            if finalize:
                self._bar.on_test_end(means)

    def add(self, n: int, values: Iterable[tuple[str, ArrayLike]] | None = None) -> None:
        self.update(self._seen + n, values)
