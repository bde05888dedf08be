"""The part of Model that trains, evaluates and predicts."""

from __future__ import annotations

import math
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import edgeflow as ef
from edgeflow.core import nest
from edgeflow.core.frames import require_eager
from edgeflow.core.random_state import next_seed
from edgeflow.data import Dataset
from edgeflow.distribute import get_strategy
from edgeflow.keras import optimizers
from edgeflow.keras.callbacks.base import CallbackList, History
from edgeflow.keras.callbacks.progress import ProgressBar
from edgeflow.keras.engine import state, tracking
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.metrics import Mean, Metric
from edgeflow.keras.metrics.base import Direction
from edgeflow.keras.training import batches
from edgeflow.keras.training.batches import unpack_x_y_sample_weight
from edgeflow.keras.training.objectives import Objectives
from edgeflow.keras.training.passes import Batches, Shuffling
from edgeflow.keras.training.run import Run
from edgeflow.keras.training.steps import SharedStep, Step, plain_logs


class Trainer(Layer):
    optimizer: Any = None
    history: History | None = None
    stop_training = False
    run_eagerly = False
    jit_compile = False
    compiled = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._strategy = get_strategy()
        self._shuffling = Shuffling()
        self._steps: dict[str, Any] = {}
        self._traced_for: Any = None
        self._run_in_progress: Run | None = None

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle` and `copy.deepcopy`. A copy traces its steps anew."""
        return vars(self) | {"_steps": {}, "_traced_for": None, "_traced_methods": {}}

    def _named_outputs(self, outputs: Any) -> dict[str, Any]:
        raise NotImplementedError

    def _build_config(self) -> dict[str, Any]:
        """For a model without an Input: the inputs that it was last called with, as plain data."""
        raise NotImplementedError

    def _build_from_config(self, stored: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: bool | str = "auto",
    ) -> None:
        """`loss` and `metrics` are one for all outputs, a list in their order, or a dict by name.

        `run_eagerly` runs each step in Python, for debugging. `jit_compile=True` runs it on XLA.
        """
        objectives = Objectives(self._named_outputs, loss, loss_weights, metrics, weighted_metrics)
        self.optimizer = optimizers.get(optimizer)
        self._loss_tracker, self._objectives = Mean("loss"), objectives
        self.loss, self.run_eagerly, self.jit_compile = loss, run_eagerly, jit_compile is True
        arguments = {"loss": loss, "loss_weights": loss_weights, "metrics": metrics}
        # In a function, so that the metrics among them are not taken for attributes.
        self._compile_arguments: Callable[[], Any] = partial(
            dict, arguments, weighted_metrics=weighted_metrics
        )
        if get_strategy().num_replicas_in_sync > 1:
            self._strategy = get_strategy()
        self._steps.clear()
        self.compiled = True

    @property
    def metrics(self) -> list[Any]:
        """The loss's mean, the compiled metrics as one, and those that layers hold."""
        compiled = [self._loss_tracker, self._objectives] if self.compiled else []
        models = (x for x in self._all_layers() if isinstance(x, Trainer) and x.compiled)
        others = {id(m) for model in models for m in (model._loss_tracker, model._objectives)}
        held = (m for layer in self._all_layers() for m in tracking.attributes(layer, Metric))
        return compiled + list(dict.fromkeys(m for m in held if id(m) not in others))

    @property
    def metrics_names(self) -> list[str]:
        return list(plain_logs(self.get_metrics_result()))

    def _direction_of(self, log_name: str) -> Direction | None:
        """Whether one of the logs is better "up" or "down", if its metric says."""
        metrics = {metric.name: metric for metric in self.metrics}
        metrics |= self._objectives.by_log_name() if self.compiled else {}
        name = log_name if log_name in metrics else log_name.removeprefix("val_")
        if name == "loss":
            return "down"
        return metrics[name]._direction if name in metrics else None

    def reset_metrics(self) -> None:
        for metric in self.metrics:
            metric.reset_state()

    def get_metrics_result(self) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for metric in self.metrics:
            result = metric.result()
            results |= result if isinstance(result, Mapping) else {metric.name: result}
        return results

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        """The compiled losses, plus those that layers added and the weights' penalties."""
        terms = self._objectives.loss(y, y_pred, sample_weight) if self._objectives.has_loss else []
        terms += [ef.cast(ef.reduce_sum(loss), ef.float32) for loss in self.losses]
        if not terms:
            raise ValueError("there is no loss: give one to compile(), or use add_loss in a layer")
        return sum(terms[1:], terms[0])

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        self._objectives.update_state(y, y_pred, sample_weight)
        return self.get_metrics_result()

    def _forward(self, data: Any, *, training: bool) -> tuple[Any, Callable[[], Any]]:
        """The loss, and a function that updates the metrics, which no tape need see."""
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        y_pred = self(x, training=training)
        loss = self.compute_loss(x, y, y_pred, sample_weight)

        def logs() -> Any:
            self._loss_tracker.update_state(loss, ef.shape(nest.flatten(x)[0])[0])
            return self.compute_metrics(x, y, y_pred, sample_weight)

        return loss, logs

    def train_step(self, data: Any) -> Any:
        """One step on a batch, giving a dict of metrics. `fit` traces it, or a subclass's."""
        with ef.GradientTape() as tape:
            loss, measure = self._forward(data, training=True)
        gradients, logs = tape.gradient(loss, self.trainable_weights), measure()
        if weights := self.trainable_weights:
            self.optimizer.apply(gradients, weights)
        else:
            warnings.warn(f'"{self.name}" has no trainable weights', stacklevel=2)
        return logs

    def test_step(self, data: Any) -> Any:
        return self._forward(data, training=False)[1]()

    def predict_step(self, data: Any) -> Any:
        return self(unpack_x_y_sample_weight(data)[0], training=False)

    def _step(self, kind: str) -> Any:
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
                self._steps[kind] = Step(getattr(self, kind), **options)
            else:
                self._steps[kind] = SharedStep(self, kind, **options)
        return self._steps[kind]

    def _gather_metrics(self, *, to_all: bool) -> None:
        """Sums the workers' metrics: on each of them, or on the first with the others' at 0."""
        if self._strategy.num_replicas_in_sync > 1:
            variables = [variable for metric in self.metrics for variable in metric.variables]
            totals = self._strategy.sum([variable.fetch() for variable in variables])
            for variable, total in zip(variables, totals, strict=True):
                variable.overwrite(total * (to_all or self._strategy.is_chief))

    def _final_logs(self, last: Any) -> dict[str, Any]:
        if self._strategy.num_replicas_in_sync == 1 and last is not None:
            return plain_logs(last)
        self._gather_metrics(to_all=True)
        merged = plain_logs(self.get_metrics_result())
        if last is None:
            return merged
        # A step of the user's may log what no metric holds. The chief's value then stands.
        own = self._strategy.agree(plain_logs(last))
        return {name: merged[name] if np.any(merged.get(name)) else own[name] for name in own}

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
        data.require_end(steps_per_epoch, "steps_per_epoch")
        parts = unpack_x_y_sample_weight(validation_data)
        if isinstance(validation_data, list) and not batches.holds_arrays(validation_data):
            parts = validation_data, None, None

        def held_out() -> Batches:
            source = Batches(*parts, validation_batch_size or batch_size)
            source.require_end(validation_steps, "validation_steps")
            return source

        def validate(epoch: int) -> dict[str, Any]:
            every = validation_freq
            due = (epoch + 1) % every == 0 if isinstance(every, int) else epoch + 1 in every
            if validation_data is None or not due:
                return {}
            logs = self._test(held_out(), validation_steps, listed)
            return {f"val_{name}": value for name, value in logs.items()}

        def weighted_step(batch: Any) -> Any:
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
    ) -> Any:
        """The loss, or a list of it and the metrics."""
        if isinstance(x, Dataset):
            self._strategy.share_order(x)
        data = Batches(x, y, sample_weight, batch_size)
        data.require_end(steps, "steps")
        listed = self._callbacks(callbacks, verbose, epochs=1, steps=steps or data.length)
        return _returned(self._test(data, steps, listed), return_dict)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Sequence[Any] | None = None,
    ) -> Any:
        """The outputs as arrays, computed batch by batch on the runtime."""
        step, data = self._step("predict_step"), Batches(x, batch_size=batch_size)
        data.require_end(steps, "steps")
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
    ) -> Any:
        """One step, giving the loss and metrics of this batch alone."""
        step, batch = self._step("train_step"), batches.as_batch((x, y, sample_weight))
        batch = batch if sample_weight is not None else batch[:2]
        self.reset_metrics()
        last = step(batches.with_class_weights(batch, class_weight) if class_weight else batch)
        return _returned(self._final_logs(last), return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        rows = batches.row_count(batches.as_arrays(x))
        return self.evaluate(x, y, rows, 0, sample_weight, return_dict=return_dict)

    def predict_on_batch(self, x: Any) -> Any:
        return self._step("predict_step")(batches.as_batch((x,)))

    def checkpoint_state(self) -> dict[str, Any]:
        order = {"shuffling": np.array([self._shuffling.seed, self._shuffling.passes], np.int64)}
        optimizer = self.optimizer.checkpoint_state() if self.optimizer else {}
        return super().checkpoint_state() | order | state.prefixed("optimizer", optimizer)

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        """The optimizer is restored too, if the checkpoint has one and the model is compiled."""
        own = {k: v for k, v in arrays.items() if k.split("/")[0] not in ("optimizer", "shuffling")}
        stored = state.within(arrays, "optimizer") if self.optimizer else {}
        if stored and self.optimizer.built:
            state.require_fit(self.optimizer._keyed_variables(), stored, self.optimizer.name)
        super().restore_checkpoint_state(own)
        if stored:
            self.optimizer.restore_checkpoint_state(stored)
        if "shuffling" in arrays:
            self._shuffling.seed, self._shuffling.passes = map(int, arrays["shuffling"])


def _returned(logs: dict[str, Any], as_dict: bool) -> Any:
    values = sorted(logs.items(), key=lambda item: item[0] != "loss")
    return logs if as_dict else values[0][1] if len(values) == 1 else [v for _, v in values]


def _split(data: tuple[Any, ...], share: float) -> tuple[Any, Any]:
    """The last share of the samples is held out, before any shuffling."""
    if not batches.holds_arrays(data[0]):
        raise ValueError("validation_split needs arrays; with a dataset, pass validation_data")
    arrays = batches.as_arrays(data)
    count = batches.row_count(arrays)
    if not 0 < (kept := math.floor(count * (1 - share))) < count:
        raise ValueError(f"validation_split={share} leaves one side of {count} samples empty")
    return batches.rows_of(arrays, slice(kept)), batches.rows_of(arrays, slice(kept, None))
