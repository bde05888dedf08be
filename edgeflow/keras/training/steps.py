"""A model's steps, traced and run on batches of arrays: alone, or shared among workers."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

import edgeflow as ef
from edgeflow.core import (
    ConcreteFunction,
    TensorSpec,
    Variable,
    function,
    infer_specs,
    nest,
)
from edgeflow.core.autograph import as_traced
from edgeflow.core.frames import EagerOnlyError
from edgeflow.core.function import functions_run_eagerly
from edgeflow.core.shapes import STRING
from edgeflow.keras.training.batches import row_count, rows_of
from edgeflow.keras.training.compiled import CompiledModel
from edgeflow.keras.training.lone_inputs import as_expected
from edgeflow.keras.training.text_batches import TextBatches

# Arrays give two shapes, a full batch and the last. More than that, and sizes are left free.
_EXACT_TRACES = 2


class Step:
    """A function of one nest of tensors, as one from arrays to arrays."""

    def __init__(self, python: Callable[[Any], Any], *, eager: bool, jit_compile: bool) -> None:
        self._python, self._eager, self._jit_compile = python, eager, jit_compile
        self._for_text: dict[Hashable, Callable[[Any], Any]] = {}
        self._function = function(python, jit_compile=jit_compile)
        self._exact: dict[Hashable, ConcreteFunction] = {}
        self._seen: dict[Hashable, list[list[Any]]] = {}

    @property
    def has_run(self) -> bool:
        return bool(self._exact)

    def __call__(self, batch: Any) -> Any:
        if self._eager or functions_run_eagerly():
            return self._run_eagerly(batch)
        arrays = [x for x in nest.flatten(batch) if x is not None]
        key = nest.outline(batch), *((x.shape, x.dtype) for x in arrays)
        if (concrete := self._exact.get(key)) is None:
            if any(x.dtype == STRING for x in arrays):
                return self._run_on_text(batch, arrays)
            concrete = self._exact[key] = self._trace(batch, arrays)
        results = iter(concrete.run(*arrays))
        return nest.map_structure(
            lambda spec: None if spec is None else next(results), concrete.structured_outputs
        )

    def _run_eagerly(self, batch: Any) -> Any:
        tensors = nest.map_structure(lambda x: None if x is None else ef.constant(x), batch)
        results = self._python(tensors)
        return nest.map_structure(lambda y: y.numpy() if ef.is_tensor(y) else y, results)

    def _run_on_text(self, batch: Any, arrays: list[Any]) -> Any:
        kind = nest.outline(batch), *((x.ndim, x.dtype) for x in arrays)
        if kind not in self._for_text:
            try:
                text = TextBatches(self._python, batch)
            except (TypeError, AttributeError, EagerOnlyError):
                # The model does more with strings than look them up. A fault is raised again.
                self._for_text[kind] = self._run_eagerly
            else:
                on_ids = Step(text.step, eager=False, jit_compile=self._jit_compile)
                self._for_text[kind] = lambda given: on_ids(text.encoded(given))
        return self._for_text[kind](batch)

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
            as_traced(as_expected(getattr(model, kind))), *given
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
