"""The losses and metrics that `compile` was given, matched to a model's outputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import edgeflow as ef
from edgeflow.core import nest
from edgeflow.keras import losses, metrics
from edgeflow.keras.losses.classes import LossFunctionWrapper

Namer: TypeAlias = Callable[[Any], dict[str, Any]]


def _is_leaf(spec: Any) -> bool:
    """A stored loss or metric is a dict too."""
    return not nest.is_nested(spec) or (isinstance(spec, Mapping) and "class_name" in spec)


def _mapped(function: Callable[[Any], Any], spec: Any) -> Any:
    if _is_leaf(spec):
        return None if spec is None else function(spec)
    if isinstance(spec, Mapping):
        return {key: _mapped(function, item) for key, item in spec.items()}
    return [_mapped(function, item) for item in spec]


def _by_output(spec: Any, names: list[str], what: str) -> dict[str, Any]:
    """From a dict by name, a list in order, or one for all."""
    if isinstance(spec, Mapping):
        if unknown := [key for key in spec if key not in names]:
            raise ValueError(f"the {what} name {unknown}, but the outputs are {names}")
        return {name: spec.get(name) for name in names}
    if not nest.is_nested(spec):
        return dict.fromkeys(names, spec)
    if len(spec) != len(names):
        raise ValueError(f"there are {len(spec)} {what} for the outputs {names}")
    return dict(zip(names, spec, strict=True))


def _loss(identifier: object) -> losses.Loss:
    loss = losses.get(identifier)
    return loss if isinstance(loss, losses.Loss) else LossFunctionWrapper(loss)


def _metric(identifier: object) -> metrics.Metric:
    metric = metrics.get(identifier)
    if not isinstance(metric, metrics.Metric):
        metric = metrics.MeanMetricWrapper(metric)
    if isinstance(identifier, str):
        metric.name = identifier
    return metric


def _copy(metric: Any) -> metrics.Metric:
    copy = type(metric).from_config(metric.get_config())
    copy.name = metric.name
    return copy


class _LossMean(metrics.Mean):
    _direction = "down"


class Objectives(metrics.Metric):
    """As a metric, it is all the compiled metrics and each output's loss, and gives a dict."""

    def __init__(
        self, namer: Namer, loss: Any, loss_weights: Any, plain: Any, weighted: Any
    ) -> None:
        super().__init__(name="compile_metrics")
        self._namer = namer
        self.has_loss = loss is not None
        self._losses, self._loss_weights = _mapped(_loss, loss), loss_weights
        # In a function, so that they are not taken for metrics that are in use.
        specs = _mapped(_metric, plain), _mapped(_metric, weighted)
        self._specs = partial(tuple, specs)
        self._tracked: dict[str, Any] = {}
        self._uses: list[tuple[str, Any, bool]] = []
        self.built = False

    def _build(self, names: list[str]) -> None:
        if self.built:
            return
        several = len(names) > 1
        for name, loss in _by_output(self._losses, names, "losses").items():
            if several and loss is not None:
                self._tracked[f"{name}_loss"] = _LossMean(f"{name}_loss")
        for spec, is_weighted in zip(self._specs(), (False, True), strict=True):
            flat = isinstance(spec, list) and not any(isinstance(item, list) for item in spec)
            shared = flat and not (several and len(spec) == len(names))
            by_output = dict.fromkeys(names, spec) if shared else _by_output(spec, names, "metrics")
            for name, listed in by_output.items():
                for metric in (each for each in nest.flatten(listed) if each is not None):
                    key = f"{name}_{metric.name}" if several else metric.name
                    key = f"weighted_{key}" if is_weighted and key in self._tracked else key
                    while key in self._tracked:
                        key += "_1"
                    in_use = any(metric is other for other in self._tracked.values())
                    self._tracked[key] = _copy(metric) if in_use else metric
                    self._uses.append((name, self._tracked[key], is_weighted))
        self.built = True
        self._restore_awaited()

    def _matched(self, y_true: Any, y_pred: Any, weights: Any) -> dict[str, tuple[Any, Any, Any]]:
        outputs = self._namer(y_pred)
        names = list(outputs)
        self._build(names)
        if isinstance(y_true, Mapping) and (len(names) > 1 or names[0] in y_true):
            targets = y_true
        elif len(names) == 1:  # a loss of the user's may take several targets
            first, *others = nest.flatten(y_true)
            targets = {names[0]: y_true if others else first}
        else:
            targets = _by_output(y_true, names, "targets")
        weights = _by_output(weights, names, "sample weights")
        return {name: (targets.get(name), outputs[name], weights[name]) for name in names}

    def loss(self, y_true: Any, y_pred: Any, sample_weight: Any) -> list[Any]:
        """A scalar for each output that has a loss, times its weight."""
        matched = self._matched(y_true, y_pred, sample_weight)
        factors = _by_output(self._loss_weights, list(matched), "loss weights")
        terms = []
        for name, loss in _by_output(self._losses, list(matched), "losses").items():
            if loss is None:
                continue
            target, output, weights = matched[name]
            if target is None:
                raise ValueError(f'there is no target for the output "{name}"')
            value = ef.reduce_sum(loss(target, output, weights))
            if tracker := self._tracked.get(f"{name}_loss"):
                tracker.update_state(value, ef.shape(output)[0])
            terms.append(value if factors[name] is None else value * factors[name])
        return terms

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        if self._specs() == (None, None):
            return
        matched = self._matched(y_true, y_pred, sample_weight)
        for name, metric, is_weighted in self._uses:
            target, output, weights = matched[name]
            metric.update_state(target, output, sample_weight=weights if is_weighted else None)

    def by_log_name(self) -> dict[str, metrics.Metric]:
        return dict(self._tracked)

    def result(self) -> dict[str, Any]:
        return {key: metric.result() for key, metric in self._tracked.items()}

    def reset_state(self) -> None:
        self._awaited = None
        for metric in self._tracked.values():
            metric.reset_state()
