"""One run of `fit`, with a place in it that a backup can store."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from edgeflow.keras.callbacks.base import CallbackList
from edgeflow.keras.engine.state import json_array, json_value, prefixed, within
from edgeflow.keras.training.compiled import CompiledModel, plain_logs
from edgeflow.keras.training.passes import Batches


class Run:
    """`epoch` and `step` count what is finished, so they say where a restored run goes on."""

    def __init__(self, model: CompiledModel, batches: Batches, callbacks: CallbackList, epoch: int):
        self.model, self.batches, self.callbacks = model, batches, callbacks
        self.epoch, self.step = epoch, 0
        # Of the last step. They are stored, since a restored epoch may have no step left.
        self._results: Mapping[str, object] | None = None

    def train(
        self,
        train_step: Callable[[Any], Any],
        epochs: int,
        steps_per_epoch: int | None,
        validate: Callable[[int], dict[str, Any]],
    ) -> None:
        model, callbacks = self.model, self.callbacks
        model.stop_training = False
        callbacks.call("on_train_begin", {})
        logs: dict[str, Any] = {}
        while self.epoch < epochs and not model.stop_training:
            if not self.step:
                model.reset_metrics()
            callbacks.call("on_epoch_begin", self.epoch, {})
            self._steps(
                train_step, None if steps_per_epoch is None else steps_per_epoch - self.step
            )
            if not self.step:
                if not logs:
                    raise ValueError("there is no data to train on")
                warnings.warn("the data ran out before the last epoch", stacklevel=3)
                break
            logs = model._final_logs(self._results)
            logs |= validate(self.epoch)
            self.epoch, self.step = self.epoch + 1, 0
            callbacks.call("on_epoch_end", self.epoch - 1, logs)
        if model.optimizer is not None and logs:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        callbacks.call("on_train_end", logs)

    def _steps(self, train_step: Callable[[Any], Any], count: int | None) -> None:
        begin, end = map(self.callbacks.hooks, ("on_train_batch_begin", "on_train_batch_end"))
        for batch in self.batches.take(count, resumed=self.step > 0):
            for hook in begin:
                hook(self.step, {})
            self._results = train_step(batch)
            self.step += 1
            if end:
                logs = plain_logs(self._results)
                for hook in end:
                    hook(self.step - 1, logs)
            if self.model.stop_training:
                break

    def _parts(self) -> dict[str, Any]:
        parts = {f"callbacks/{type(c).__name__}_{i}": c for i, c in self.callbacks.stateful()}
        metrics = {f"metrics/{i}": metric for i, metric in enumerate(self.model.metrics)}
        return {**parts, **(metrics if self.step else {})}

    def checkpoint_state(self) -> dict[str, Any]:
        if self.step:
            self.model._gather_metrics(to_all=False)
        arrays: dict[str, Any] = {
            "place": np.array([self.epoch, self.step, self.model.stop_training], np.int64)
        }
        arrays["inputs"] = json_array(self.model._build_config())
        arrays["logs"] = json_array(plain_logs(self._results) if self.step else None)
        arrays |= prefixed("batches", self.batches.checkpoint_state(within_epoch=self.step > 0))
        for name, part in self._parts().items():
            arrays |= prefixed(name, part.checkpoint_state())
        return arrays

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        self.epoch, self.step, stopped = map(int, arrays["place"])
        self.model.stop_training = bool(stopped)
        if self.model._awaited is not None:  # there may be no step left that would build it
            self.model._build_from_config(json_value(arrays["inputs"]))
        self._results = json_value(arrays["logs"]) if "logs" in arrays else None
        self.batches.restore_checkpoint_state(within(arrays, "batches"))
        for name, part in self._parts().items():
            if stored := within(arrays, name):
                part.restore_checkpoint_state(stored)
        if not self.model._strategy.is_chief:
            self.model.reset_metrics()
