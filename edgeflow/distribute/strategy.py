"""Strategy: how a step is shared among workers. The default one has a single worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from edgeflow import ops
from edgeflow.core import Tensor, Variable, nest
from edgeflow.core.exchange import exchange
from edgeflow.core.replicas import replica_count
from edgeflow.core.tensor import operand
from edgeflow.core.types import Structure, TensorLike
from edgeflow.core.variable import on_creation
from edgeflow.data import Dataset
from edgeflow.data.mapping import MapArrays
from edgeflow.distribute.workers import Workers
from edgeflow_converter.ir import Array

T = TypeVar("T")
Rows = TypeVar("Rows")


@contextmanager
def _holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class ReduceOp(Enum):
    SUM = "SUM"
    MEAN = "MEAN"


class Strategy:
    """Each worker is one process and one replica. With one, every collective is the identity."""

    def __init__(self, workers: Workers | None = None) -> None:
        self._workers = workers
        self.rank = workers.rank if workers else 0
        self.num_replicas_in_sync = workers.size if workers else 1
        self._unshared: dict[int, Variable] = {}
        self._shared: WeakValueDictionary[int, Variable] = WeakValueDictionary()

    def __deepcopy__(self, memo: dict[int, object]) -> Strategy:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers belong to a process, so an unpickled model takes the strategy of its scope."""
        return get_strategy, ()

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    @contextmanager
    def scope(self) -> Iterator[Strategy]:
        """Models and optimizers made in this block train under this strategy."""
        with self._entered(self._note_new_variable):
            yield self

    @contextmanager
    def _entered(self, on_new_variable: Callable[[Variable], None] | None) -> Iterator[None]:
        with (
            _holding(_current, self),
            _holding(replica_count, self.num_replicas_in_sync),
            _holding(on_creation, on_new_variable),
        ):
            yield

    def _note_new_variable(self, variable: Variable) -> None:
        if self._workers and variable.trainable:
            self._unshared[id(variable)] = variable

    def run(
        self,
        fn: Callable[..., T],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> T:
        """Call `fn` on this worker. Optimizers in it sum their gradients over all workers.

        Trainable variables that were made in the scope first take the chief's values, once.
        """
        self.broadcast_once(self._unshared.values())
        with self._entered(None):
            return fn(*args, **(kwargs or {}))

    def reduce(
        self, reduce_op: ReduceOp | str, value: Structure[TensorLike], axis: int | None = None
    ) -> Structure[Tensor]:
        """Sum or average a nest of tensors over the workers, and along `axis` too if given."""
        kind = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)
        parts = [operand(x) for x in nest.flatten(value)]
        counts = [ops.constant(1) if axis is None else ops.shape(x)[axis] for x in parts]
        parts = parts if axis is None else [ops.reduce_sum(x, axis) for x in parts]
        if kind == ReduceOp.SUM:
            return nest.pack_sequence_as(value, self._sum_tensors(parts))
        totals = self._sum_tensors([*parts, *counts])
        pairs = zip(totals, totals[len(parts) :], strict=False)
        return nest.pack_sequence_as(value, [x / ops.cast(n, x.dtype) for x, n in pairs])

    def experimental_distribute_dataset(self, dataset: Dataset) -> Dataset:
        """This worker's rows of each batch. All get as many batches, though some may be empty."""
        if self._workers is None:
            return dataset
        self.share_order(dataset)
        return Dataset(MapArrays(dataset.stage, self._own_rows))

    def _own_rows(self, batch: Array) -> Array:
        if not batch.ndim:
            raise ValueError("batch the Dataset, by the global batch size, before distributing it")
        return batch[self.rows(len(batch))]

    # What `fit` and the optimizers are built on.

    def rows(self, count: int) -> slice:
        """This worker's share of a batch. Shares differ by a row at most, the chief's largest."""
        workers = self.num_replicas_in_sync
        start, end = (
            (count * rank + workers - 1) // workers for rank in (self.rank, self.rank + 1)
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
                self._shared[id(variable)] = variable
                self._unshared.pop(id(variable), None)

    def broadcast_once(self, variables: Iterable[Variable]) -> None:
        if self._workers and (new := [v for v in variables if id(v) not in self._shared]):
            self.broadcast(new)

    def sum(self, arrays: Sequence[Array], weight: float = 1) -> list[Array]:
        """Over the workers, each one's times its `weight`."""
        return self._workers.sum(arrays, weight) if self._workers else list(arrays)

    def _sum_tensors(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        return exchange(self.sum, tensors) if self._workers else tensors

    def run_share(self, step: Callable[[Rows], T], rows: Rows, share: Tensor) -> T:
        """Run a step on this worker's rows, which are `share` of a global batch.

        The step's loss counts as a mean over rows. With a share of 0 it counts for nothing.
        """
        with self._entered(None), _holding(_share, share):
            return step(rows)

    def loss_from_sum(self, total: Tensor, divisor: Tensor | None = None) -> Tensor:
        """`total / divisor`, or in `run_share` this worker's part of that for the global batch."""
        if (share := _share.get()) is not None:
            share = ops.cast(share, total.dtype)
            if divisor is not None:
                (divisor,) = self._sum_tensors([ops.where(share > 0, divisor, 0)])
            divisor = share if divisor is None else divisor * share
        return total if divisor is None else ops.math.divide_no_nan(total, divisor)

    def sum_gradients(self, gradients: Sequence[TensorLike | None]) -> list[Tensor | None]:
        """Summed over the workers; in `run_share`, weighted by their shares. None stays None."""
        given = [operand(g) for g in gradients if g is not None]
        if (share := _share.get()) is not None:
            given = [ops.where(share > 0, g * ops.cast(share, g.dtype), 0) for g in given]
        sums = iter(self._sum_tensors(given))
        return [None if g is None else next(sums) for g in gradients]


_alone = Strategy()
_current: ContextVar[Strategy] = ContextVar("strategy")
_share: ContextVar[Tensor | None] = ContextVar("share", default=None)


def get_strategy() -> Strategy:
    """The strategy whose `scope` or `run` this is in, else the default one."""
    return _current.get(_alone)
