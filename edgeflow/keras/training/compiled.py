"""The part of Model that `compile` sets up: its losses, its metrics, and one step with them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, nest
from edgeflow.core.types import TensorLike
from edgeflow.distribute import get_strategy
from edgeflow.keras import optimizers
from edgeflow.keras.engine import state, tracking
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.tensorflow_state import translated_for_optimizer
from edgeflow.keras.metrics import Mean, Metric
from edgeflow.keras.metrics.base import Direction
from edgeflow.keras.training.batches import unpack_x_y_sample_weight
from edgeflow.keras.training.objectives import Objectives
from edgeflow.keras.training.passes import Shuffling


def plain_logs(logs: object) -> dict[str, Any]:
    """One flat dict, with Python floats for scalars."""
    if logs is not None and not isinstance(logs, Mapping):
        raise TypeError(f"a step gives a dict of metrics, not {type(logs).__name__}")
    plain: dict[str, Any] = {}
    for name, value in (logs or {}).items():
        if isinstance(value, Mapping):
            plain |= plain_logs(value)
        else:
            plain[name] = float(value) if np.ndim(value) == 0 else np.asarray(value)
    return plain


class CompiledModel(Layer):
    optimizer: Any = None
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
        models = (x for x in self._all_layers() if isinstance(x, CompiledModel) and x.compiled)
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
    ) -> Tensor:
        """The compiled losses, plus those that layers added and the weights' penalties."""
        terms = self._objectives.loss(y, y_pred, sample_weight) if self._objectives.has_loss else []
        terms += [ef.cast(ef.reduce_sum(loss), ef.float32) for loss in self.losses]
        if not terms:
            raise ValueError("there is no loss: give one to compile(), or use add_loss in a layer")
        return sum(terms[1:], terms[0])

    def compiled_loss(
        self,
        y: TensorLike,
        y_pred: TensorLike,
        sample_weight: TensorLike | None = None,
        regularization_losses: object = None,
    ) -> Tensor:
        """Keras 2's `compute_loss`, which also updates the metric "loss".

        As in Keras 3, it always adds `self.losses`.
        """
        loss = self.compute_loss(None, y, y_pred, sample_weight)
        self._loss_tracker.update_state(loss, ef.shape(nest.flatten(y_pred)[0])[0])
        return loss

    @property
    def compiled_metrics(self) -> Metric:
        """Keras 2's way to the metrics that `compile` was given, as one with an `update_state`."""
        return self._objectives

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> Mapping[str, object]:
        self._objectives.update_state(y, y_pred, sample_weight)
        return self.get_metrics_result()

    def _forward(self, data: Any, *, training: bool) -> tuple[Any, Callable[[], Any]]:
        """The loss, and a function that updates the metrics, which no tape need see."""
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        y_pred = self(x, training=training)
        loss = self.compute_loss(x, y, y_pred, sample_weight)

        def logs() -> Mapping[str, object]:
            self._loss_tracker.update_state(loss, ef.shape(nest.flatten(x)[0])[0])
            return self.compute_metrics(x, y, y_pred, sample_weight)

        return loss, logs

    def train_step(self, data: Any) -> Mapping[str, object]:
        """One step on a batch, giving a dict of metrics. `fit` traces it, or a subclass's."""
        with ef.GradientTape() as tape:
            loss, measure = self._forward(data, training=True)
        gradients, logs = tape.gradient(loss, self.trainable_weights), measure()
        if weights := self.trainable_weights:
            self.optimizer.apply(gradients, weights)
        else:
            warnings.warn(f'"{self.name}" has no trainable weights', stacklevel=2)
        return logs

    def test_step(self, data: Any) -> Mapping[str, object]:
        return self._forward(data, training=False)[1]()

    def predict_step(self, data: Any) -> Any:
        return self(unpack_x_y_sample_weight(data)[0], training=False)

    def _gather_metrics(self, *, to_all: bool) -> None:
        """Sums the workers' metrics: on each of them, or on the first with the others' at 0."""
        if self._strategy.num_replicas_in_sync > 1:
            variables = [variable for metric in self.metrics for variable in metric.variables]
            totals = self._strategy.sum([variable.fetch() for variable in variables])
            for variable, total in zip(variables, totals, strict=True):
                is_kept = to_all or self._strategy.is_chief
                variable.overwrite(total if is_kept else np.zeros_like(total))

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

    def checkpoint_state(self) -> dict[str, Any]:
        order = {"shuffling": np.array([self._shuffling.seed, self._shuffling.passes], np.int64)}
        optimizer = self.optimizer.checkpoint_state() if self.optimizer else {}
        return super().checkpoint_state() | order | state.prefixed("optimizer", optimizer)

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        """The optimizer is restored too, if the checkpoint has one and the model is compiled."""
        own = {k: v for k, v in arrays.items() if k.split("/")[0] not in ("optimizer", "shuffling")}
        stored = state.within(arrays, "optimizer") if self.optimizer else {}
        if stored and self.optimizer.built:
            stored = dict(translated_for_optimizer(self.optimizer, stored))
            state.require_fit(self.optimizer._keyed_variables(), stored, self.optimizer.name)
        super().restore_checkpoint_state(own)
        if stored:
            self.optimizer.restore_checkpoint_state(stored)
        if "shuffling" in arrays:
            self._shuffling.seed, self._shuffling.passes = map(int, arrays["shuffling"])
