"""A model's steps, traced and run on batches of arrays: alone, or shared among workers."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from edgeflow.core import (
    ConcreteFunction,
    Tensor,
    TensorSpec,
    Variable,
    constant,
    function,
    infer_specs,
    nest,
)
from edgeflow.core.autograph import as_traced
from edgeflow.core.function import functions_run_eagerly
from edgeflow.keras.training.batches import row_count, rows_of
from edgeflow.keras.training.compiled import CompiledModel

# Arrays give two shapes, a full batch and the last. More than that, and sizes are left free.
_EXACT_TRACES = 2


class Step:
    """A function of one nest of tensors, as one from arrays to arrays."""

    def __init__(self, python: Callable[[Any], Any], *, eager: bool, jit_compile: bool) -> None:
        self._python, self._eager = python, eager
        self._function = function(python, jit_compile=jit_compile)
        self._exact: dict[Hashable, ConcreteFunction] = {}
        self._seen: dict[Hashable, list[list[Any]]] = {}

    @property
    def has_run(self) -> bool:
        return bool(self._exact)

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
        return nest.map_structure(
            lambda spec: None if spec is None else next(results), concrete.structured_outputs
        )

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


class SharedStep:
    """A step on this worker's rows of each global batch. Optimizers in it average over workers."""

    def __init__(self, model: CompiledModel, kind: str, **options: bool) -> None:
        self._model, self._strategy, self._trains = model, model._strategy, kind == "train_step"
        self._python = lambda given: self._strategy.run_share(
            as_traced(getattr(model, kind)), *given
        )
        self._step = Step(self._python, **options)
        self._moving: list[Variable] = []
        self.in_step = False

    def _start(self, given: Any) -> None:
        """Every worker builds the model, and takes the chief's weights."""
        model = self._model
        specs = nest.map_structure(lambda x: x if x is None else TensorSpec.from_tensor(x), given)
        if not self._step.has_run:
            infer_specs(self._python, specs)
        if self._trains:
            self._moving = [
                weight
                for layer in model._all_layers()
                for weight in layer._own_weights()
                if layer.trainable and not weight.trainable and weight.dtype.kind == "f"
            ]
        slots = model.optimizer.variables if self._trains else []
        self._strategy.broadcast([*model.weights, *slots])
        self.in_step = True

    def _unmeasured(self, given: Any) -> object:
        """A worker with no rows still has to meet the others, so it runs on one of theirs."""
        before = [(v, v.fetch().copy()) for each in self._model.metrics for v in each.variables]
        logs = self._step(given)
        for variable, value in before:
            variable.overwrite(value)
        return logs

    def __call__(self, batch: Any) -> Any:
        rows = self._strategy.rows(count := row_count(batch))
        share = (rows.stop - rows.start) / max(count, 1)
        given = rows_of(batch, rows if share else slice(1)), np.asarray(share, np.float32)
        if not self.in_step:
            self._start(given)
        logs = self._step(given) if share else self._unmeasured(given)
        if self._moving:
            means = self._strategy.sum([weight.fetch() for weight in self._moving], share)
            for weight, mean in zip(self._moving, means, strict=True):
                weight.overwrite(mean)
        return logs
