"""Strategy: how a step is shared among workers. The default one has a single worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from edgeflow.core import Variable, is_tracing, nest
from edgeflow.core.tensor import operand
from edgeflow.data import Dataset
from edgeflow.data.mapping import MapArrays
from edgeflow.distribute.workers import Workers
from edgeflow_converter.ir import Array

T = TypeVar("T")


class ReduceOp(Enum):
    SUM = "SUM"
    MEAN = "MEAN"


class Strategy:
    """Each worker is one process and one replica. With one, every collective is the identity."""

    def __init__(self, workers: Workers | None = None) -> None:
        self._workers = workers
        self.rank = workers.rank if workers else 0
        self.num_replicas_in_sync = workers.size if workers else 1

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    @contextmanager
    def scope(self) -> Iterator[Strategy]:
        """Models and optimizers made in this block train under this strategy."""
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    def run(
        self,
        fn: Callable[..., T],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> T:
        """Call `fn` on this worker. Optimizers in it sum their gradients over all workers."""
        with self.scope():
            return fn(*args, **(kwargs or {}))

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: int | None = None) -> Any:
        """Sum or average a nest of tensors over the workers, and along `axis` too if given."""
        mean = (
            ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)
            == ReduceOp.MEAN
        )
        arrays = self._eager(nest.flatten(value))
        counts = np.array([1 if axis is None else x.shape[axis] for x in arrays], np.int64)
        *totals, counts = self.sum(
            [*(x if axis is None else x.sum(axis, x.dtype) for x in arrays), counts]
        )
        results = [
            operand(x) / int(n) if mean else operand(x) for x, n in zip(totals, counts, strict=True)
        ]
        return nest.pack_sequence_as(value, results)

    def experimental_distribute_dataset(self, dataset: Dataset) -> Dataset:
        """This worker's rows of each batch. Every worker gets as many batches; some may be empty."""
        if self._workers is None:
            return dataset
        self.share_order(dataset)
        return Dataset(MapArrays(dataset.stage, self._share))

    def _share(self, batch: Any) -> Any:
        if not batch.ndim:
            raise ValueError("batch the Dataset, by the global batch size, before distributing it")
        return batch[self.rows(len(batch))]

    # What `fit` and the optimizers are built on.

    def rows(self, count: int) -> slice:
        """This worker's share of a batch. Shares differ by a row at most, the chief's largest."""
        start, end = (
            -(-count * r // self.num_replicas_in_sync) for r in (self.rank, self.rank + 1)
        )
        return slice(start, end)

    def agree(self, value: T) -> T:
        """The chief's Python value, on every worker."""
        return self._workers.gather(value)[0] if self._workers else value

    def share_order(self, dataset: Dataset) -> None:
        """Give a Dataset the chief's shuffles and random maps, so that all see the same batches."""
        dataset.restore_checkpoint_state(self.agree(dataset.checkpoint_state()))

    def broadcast(self, variables: Iterable[Variable]) -> None:
        """Give the variables the chief's values."""
        if self._workers:
            listed = list(variables)
            arrays = self._workers.broadcast([variable.fetch() for variable in listed])
            for variable, array in zip(listed, arrays, strict=True):
                variable.overwrite(array)

    def _eager(self, values: Iterable[Any]) -> list[Array]:
        if self._workers and is_tracing():
            raise TypeError(
                "workers cannot exchange values inside an ef.function: trace the part that computes "
                "the gradients, and call apply_gradients and strategy.reduce outside it"
            )
        return [x if isinstance(x, np.ndarray) else operand(x).array for x in values]

    def sum(self, arrays: Sequence[Any]) -> list[Array]:
        plain = self._eager(arrays)
        return self._workers.sum(plain) if self._workers else plain

    def weighted_mean(
        self, arrays: Sequence[Any], weight: float, total: float | None = None
    ) -> list[Array]:
        """The mean of the workers' float arrays. Knowing the `total` weight saves a message."""
        plain = self._eager(arrays)
        if self._workers is None:
            return plain
        if total is None:
            total = float(self.sum([np.array(weight, np.float64)])[0])
        return self._workers.sum(plain, weight / total if total else 0)

    def sum_gradients(self, gradients: Sequence[Any]) -> list[Any]:
        """Tensors, summed over the workers. None stays None."""
        if self._workers is None:
            return list(gradients)
        sums = iter(self.sum([g for g in gradients if g is not None]))
        return [None if g is None else operand(next(sums)) for g in gradients]


_alone = Strategy()
_current: ContextVar[Strategy] = ContextVar("strategy")


def get_strategy() -> Strategy:
    """The strategy whose `scope` or `run` this is in, else the default one."""
    return _current.get(_alone)
