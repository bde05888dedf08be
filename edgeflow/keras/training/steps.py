"""A model's steps, traced and run on batches of arrays: alone, or shared among workers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from edgeflow.core import (
    ConcreteFunction,
    Tensor,
    TensorSpec,
    constant,
    function,
    infer_specs,
    nest,
)
from edgeflow.core.function import functions_run_eagerly
from edgeflow.keras.training.batches import row_count, rows_of

if TYPE_CHECKING:
    from edgeflow.keras.training.trainer import Trainer

# Arrays give two shapes, a full batch and the last. More than that, and sizes are left free.
_EXACT_TRACES = 2


def plain_logs(logs: Any) -> dict[str, Any]:
    """One flat dict, with Python floats for scalars."""
    if logs is not None and not isinstance(logs, Mapping):
        raise TypeError(f"a step gives a dict of metrics, not {type(logs).__name__}")
    plain = {}
    for name, value in (logs or {}).items():
        if isinstance(value, Mapping):
            plain |= plain_logs(value)
        else:
            plain[name] = float(value) if np.ndim(value) == 0 else np.asarray(value)
    return plain


class Step:
    """A function of one nest of tensors, as one from arrays to arrays."""

    def __init__(self, python: Callable[[Any], Any], *, eager: bool, jit_compile: bool) -> None:
        self._python, self._eager = python, eager
        self._function = function(python, jit_compile=jit_compile)
        self._exact: dict[Hashable, ConcreteFunction] = {}
        self._seen: dict[Hashable, list[list[Any]]] = {}

    def __call__(self, batch: Any) -> Any:
        if self._eager or functions_run_eagerly():
            tensors = nest.map_structure(lambda x: None if x is None else constant(x), batch)
            results = self._python(tensors)
            return nest.map_structure(lambda y: y.numpy() if isinstance(y, Tensor) else y, results)
        arrays = [x for x in nest.flatten(batch) if x is not None]
        key = nest.outline(batch), *((x.shape, x.dtype) for x in arrays)
        if (concrete := self._exact.get(key)) is None:
            concrete = self._exact[key] = self._trace(batch, arrays)
        results = iter(concrete.run(*arrays))
        return nest.map_structure(lambda spec: spec and next(results), concrete.structured_outputs)

    def _trace(self, batch: Any, arrays: list[Any]) -> ConcreteFunction:
        kind = nest.outline(batch), *((x.ndim, x.dtype) for x in arrays)
        seen = self._seen.setdefault(kind, [])
        seen.append([x.shape for x in arrays])
        shapes = seen[-1]
        if len(seen) > _EXACT_TRACES:
            shapes = [
                [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*each, strict=True)]
                for each in zip(*seen, strict=True)
            ]
            seen[:] = [shapes] * _EXACT_TRACES
        specs = (TensorSpec(shape, x.dtype) for shape, x in zip(shapes, arrays, strict=True))
        described = nest.map_structure(lambda x: None if x is None else next(specs), batch)
        return self._function.get_concrete_function(described)  # type: ignore[no-any-return]


def local_rows(strategy: Any, batch: Any) -> tuple[Any, int]:
    """This worker's rows of a global batch, and how many they are."""
    rows = range(count := row_count(batch))[strategy.rows(count)]
    return rows_of(batch, slice(rows.start, rows.stop, rows.step)), len(rows)


class SharedTrainStep:
    """Gradients of this worker's rows, their mean over the workers, then the same update on all."""

    def __init__(self, model: Trainer, **options: bool) -> None:
        self._model, self._strategy = model, model._strategy
        self._gradients = Step(self._local_gradients, **options)
        self._update = Step(self._apply, **options)
        self._in_step = False

    def _local_gradients(self, batch: Any) -> Any:
        gradients, logs = self._model._gradients(batch)
        self._connected = [gradient is not None for gradient in gradients]
        return [gradient for gradient in gradients if gradient is not None], logs

    def _apply(self, gradients: Any) -> None:
        given = iter(gradients)
        placed = [next(given) if connected else None for connected in self._connected]
        self._model.optimizer.apply_locally(placed, self._weights)

    def _start(self, batch: Any) -> None:
        """Every worker builds the model, even one with no rows, and takes the first's weights."""
        model = self._model
        specs = nest.map_structure(lambda x: x if x is None else TensorSpec.from_tensor(x), batch)
        infer_specs(self._local_gradients, specs)
        self._weights = model.trainable_weights
        self._moving = [
            weight
            for layer in model._all_layers()
            for weight in layer._own_weights()
            if layer.trainable and not weight.trainable and weight.dtype.kind == "f"
        ]
        model.optimizer.build(self._weights)
        self._strategy.broadcast([*model.weights, *model.optimizer.variables])
        self._in_step = True

    def __call__(self, batch: Any) -> Any:
        if not self._in_step:
            self._start(batch)
        mine, count = local_rows(self._strategy, batch)
        if count:
            gradients, logs = self._gradients(mine)
        else:
            pairs = zip(self._weights, self._connected, strict=True)
            gradients, logs = [np.zeros(w.shape, w.dtype) for w, used in pairs if used], {}
        moving = [weight.fetch() for weight in self._moving]
        means = self._strategy.weighted_mean([*gradients, *moving], count, row_count(batch))
        for weight, mean in zip(self._moving, means[len(gradients) :], strict=True):
            weight.overwrite(mean)
        self._update(list(means[: len(gradients)]))
        return logs
