"""The part of Model that loops over data to train, evaluate and predict."""

from __future__ import annotations

import math
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgeflow.core import nest
from edgeflow.core.frames import require_eager
from edgeflow.core.random_state import next_seed
from edgeflow.core.types import Structure
from edgeflow.data import Dataset
from edgeflow.keras.callbacks.base import CallbackList, History
from edgeflow.keras.callbacks.progress import ProgressBar
from edgeflow.keras.training import batches
from edgeflow.keras.training.batches import unpack_x_y_sample_weight
from edgeflow.keras.training.compiled import CompiledModel, plain_logs
from edgeflow.keras.training.lone_inputs import as_expected
from edgeflow.keras.training.passes import Batches
from edgeflow.keras.training.run import Run
from edgeflow.keras.training.steps import SharedStep, Step
from edgeflow_converter.ir import Array


class Trainer(CompiledModel):
    history: History | None = None
    _run_in_progress: Run | None = None

    def _step(self, kind: str) -> Step | SharedStep:
        require_eager("training, evaluating or predicting with a Keras model")
        if kind != "predict_step" and not self.compiled:
            raise ValueError("call compile() before training or evaluating")
        # By references, or they would all be taken for this model's own layers.
        layers = [(weakref.ref(layer), layer.trainable) for layer in self._all_layers()]
        frozen = [id(weight) for weight in self.non_trainable_weights if weight.dtype.kind == "f"]
        described = layers, frozen if self._has_run else None, self.optimizer, self.run_eagerly
        if described != self._traced_for:
            self._steps.clear()
        self._traced_for = described
        if kind not in self._steps:
            options = {"eager": self.run_eagerly, "jit_compile": self.jit_compile}
            if kind == "predict_step" or self._strategy.num_replicas_in_sync == 1:
                self._steps[kind] = Step(as_expected(getattr(self, kind)), **options)
            else:
                self._steps[kind] = SharedStep(self, kind, **options)
        return self._steps[kind]

    def _callbacks(self, given: Any, verbose: Any, *more: Any, **params: Any) -> CallbackList:
        shown = verbose and self._strategy.is_chief
        listed = [*(each for each in nest.flatten(given) if each is not None), *more]
        if shown:
            listed.insert(0, ProgressBar(animated=verbose != 2))
        return CallbackList(listed, self, {"verbose": verbose, **params})

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Sequence[Any] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Sequence[int] = 1,
    ) -> History:
        """Trains on arrays, or on any iterable of batches (x, y) or (x, y, sample_weight)."""
        step = self._step("train_step")
        if isinstance(step, SharedStep):
            step.in_step = False  # the chief may have loaded other weights since the last run
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = _split((x, y, sample_weight), validation_split)
        if self._shuffling.seed < 0:
            self._shuffling.seed = self._strategy.agree(next_seed())
        for source in x, validation_data:
            if isinstance(source, Dataset):
                self._strategy.share_order(source)
        data = Batches(x, y, sample_weight, batch_size, self._shuffling if shuffle else None)
        steps_per_epoch = data.checked_steps(steps_per_epoch, "steps_per_epoch")
        parts = unpack_x_y_sample_weight(validation_data)
        if isinstance(validation_data, list) and not batches.holds_arrays(validation_data):
            parts = validation_data, None, None

        def held_out() -> tuple[Batches, int | None]:
            source = Batches(*parts, validation_batch_size or batch_size)
            return source, source.checked_steps(validation_steps, "validation_steps")

        def validate(epoch: int) -> dict[str, Any]:
            every = validation_freq
            due = (epoch + 1) % every == 0 if isinstance(every, int) else epoch + 1 in every
            if validation_data is None or not due:
                return {}
            logs = self._test(*held_out(), listed)
            return {f"val_{name}": value for name, value in logs.items()}

        def weighted_step(batch: Any) -> Structure[Array]:
            return step(batches.with_class_weights(batch, class_weight or {}))

        if validation_data is not None:
            held_out()  # a fault in it should not wait for the end of an epoch
        self.history = history = History()
        steps = steps_per_epoch or data.length
        listed = self._callbacks(callbacks, verbose, history, epochs=epochs, steps=steps)
        self._run_in_progress = Run(self, data, listed, initial_epoch)
        try:
            train_step = weighted_step if class_weight else step
            self._run_in_progress.train(train_step, epochs, steps_per_epoch, validate)
        finally:
            self._run_in_progress = None
            self._forget_losses()
        return history

    def fit_generator(
        self,
        generator: object,
        steps_per_epoch: int | None = None,
        epochs: int = 1,
        **options: object,
    ) -> History:
        """Keras 2's name for `fit` on batches. The options are those of `fit`."""
        return self.fit(generator, steps_per_epoch=steps_per_epoch, epochs=epochs, **options)  # type: ignore[arg-type]

    def _test(self, data: Batches, steps: int | None, callbacks: CallbackList) -> dict[str, Any]:
        step = self._step("test_step")
        self.reset_metrics()
        callbacks.call("on_test_begin", {})
        index, results = -1, None
        for index, batch in enumerate(data.take(steps)):
            callbacks.call("on_test_batch_begin", index, {})
            results = step(batch)
            callbacks.call("on_test_batch_end", index, plain_logs(results))
        if index < 0:
            raise ValueError("there is no data to evaluate on")
        self._forget_losses()
        logs = self._final_logs(results)
        callbacks.call("on_test_end", logs)
        return logs

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Sequence[Any] | None = None,
        return_dict: bool = False,
    ) -> float | list[float] | dict[str, float]:
        """The loss, or a list of it and the metrics."""
        if isinstance(x, Dataset):
            self._strategy.share_order(x)
        data = Batches(x, y, sample_weight, batch_size)
        steps = data.checked_steps(steps, "steps")
        listed = self._callbacks(callbacks, verbose, epochs=1, steps=steps or data.length)
        return _returned(self._test(data, steps, listed), return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Sequence[Any] | None = None,
    ) -> Structure[Array]:
        """The outputs as arrays, computed batch by batch on the runtime."""
        step, data = self._step("predict_step"), Batches(x, batch_size=batch_size)
        steps = data.checked_steps(steps, "steps")
        listed = self._callbacks(callbacks, verbose, epochs=1, steps=steps or data.length)
        listed.call("on_predict_begin", {})
        results = []
        for index, batch in enumerate(data.take(steps)):
            listed.call("on_predict_batch_begin", index, {})
            results.append(step(batch))
            listed.call("on_predict_batch_end", index, {"outputs": results[-1]})
        self._forget_losses()
        listed.call("on_predict_end", {})
        if not results:
            raise ValueError("there is no data to predict on")
        return nest.map_structure(lambda *parts: np.concatenate(parts), *results)

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Mapping[int, float] | None = None,
        return_dict: bool = False,
    ) -> float | list[float] | dict[str, float]:
        """One step, giving the loss and metrics of this batch alone."""
        step, batch = self._step("train_step"), batches.as_batch((x, y, sample_weight))
        batch = batch if sample_weight is not None else batch[:2]
        self.reset_metrics()
        last = step(batches.with_class_weights(batch, class_weight) if class_weight else batch)
        return _returned(self._final_logs(last), return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> float | list[float] | dict[str, float]:
        rows = batches.row_count(batches.as_arrays(x))
        return self.evaluate(x, y, rows, 0, sample_weight, return_dict=return_dict)

    def predict_on_batch(self, x: Any) -> Structure[Array]:
        return self._step("predict_step")(batches.pack_x_y_sample_weight(batches.as_batch((x,))[0]))


def _returned(logs: dict[str, Any], as_dict: bool) -> float | list[float] | dict[str, float]:
    """The logs as they are, or their values with the loss first, or the only value."""
    if as_dict:
        return logs
    values = [logs[name] for name in sorted(logs, key=lambda name: name != "loss")]
    return values[0] if len(values) == 1 else values


def _split(data: tuple[Any, ...], share: float) -> tuple[Any, Any]:
    """The last share of the samples is held out, before any shuffling."""
    if not batches.holds_arrays(data[0]):
        raise ValueError("validation_split needs arrays; with a dataset, pass validation_data")
    arrays = batches.as_arrays(data)
    count = batches.row_count(arrays)
    if not 0 < (kept := math.floor(count * (1 - share))) < count:
        raise ValueError(f"validation_split={share} leaves one side of {count} samples empty")
    return batches.rows_of(arrays, slice(kept)), batches.rows_of(arrays, slice(kept, None))
