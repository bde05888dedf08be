"""A model that computes as its int8 conversion will, so that training can adapt to that."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from edgeflow.core import Tensor, TensorSpec, function, nest
from edgeflow.core.frames import current
from edgeflow.keras.callbacks import History
from edgeflow.keras.engine import symbolic
from edgeflow.keras.engine.configuration import custom_object_scope, name_builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.functional import wiring
from edgeflow.keras.functional.network import named_leaves
from edgeflow.keras.layers.rounding import _Rounding
from edgeflow.keras.models.model import Model
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Primitive
from edgeflow_converter.ir.graph import nodes_behind

_SAMPLES_FROM_FIT = 256


@contextmanager
def _replacing_factors(replace: Callable[[int, Tensor, Tensor, int], Any]) -> Iterator[None]:
    """x, weights = replace(place, x, weights, groups), for each product outside loops."""
    places = itertools.count()

    def intercept(
        primitive: Primitive, operands: list[Any], attributes: Mapping[str, Any]
    ) -> list[Tensor]:
        if primitive not in (p.matmul, p.convolution) or operands[0].dtype != np.float32:
            return operands
        transposed = attributes.get("transpose_a") or attributes.get("transpose_b")
        if primitive is p.matmul and (transposed or operands[1].ndim != 2):
            return operands
        factors = replace(next(places), operands[0], operands[1], attributes.get("groups", 1))
        return [*factors, *operands[2:]]

    frame = current.frame
    before, frame.interceptor = frame.interceptor, intercept
    try:
        yield
    finally:
        frame.interceptor = before


def _depends_on(tensor: Tensor, inputs: Sequence[Tensor]) -> bool:
    used = {tensor.graph_value, *(x for n in nodes_behind([tensor.graph_value]) for x in n.inputs)}
    return any(x.graph_value in used for x in inputs)


class QuantizationAware(Model):
    """See `quantize_model`."""

    def __init__(self, model: Model, roundings: Sequence[Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**{"name": f"quantized_{model.name}"} | kwargs)
        self.model = model
        self.roundings = None if roundings is None else [_Rounding(*each) for each in roundings]
        self._seen_inputs = model._placeholders()
        self.built = True

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if self.roundings is None:
            raise ValueError(
                f'"{self.name}" has no ranges yet: fit it, or give quantize_model calibration data'
            )
        by_place = {each.place: each for each in self.roundings}

        def rounded(place: int, x: Tensor, weights: Tensor, groups: int) -> tuple[Tensor, Tensor]:
            if (rounding := by_place.get(place)) is None:
                return x, weights
            return rounding.of_input(x, bool(training)), rounding.of_weights(weights, groups)

        with _replacing_factors(rounded):
            return self.model(inputs, training=training)

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> History:
        if self.roundings is None:
            x, first = itertools.tee(x) if isinstance(x, Iterator) else (x, x)
            self._calibrate(first, _SAMPLES_FROM_FIT)
            del first
        return super().fit(x, *args, **kwargs)

    def _calibrate(self, data: Any, most_samples: float = np.inf) -> None:
        """Starts each range where the converter would put it."""
        from edgeflow_converter.quantization.learned import initial_rounding
        from edgeflow_converter.samples import InputSpec, batches

        structure = self.model._placeholders()
        named = named_leaves(structure, "input")
        specs = [InputSpec(name, x.dtype, tuple(x.shape.as_list())) for name, x in named.items()]
        groups_by_place: dict[int, int] = {}

        def factors_of(*inputs: Tensor) -> list[Any]:
            found = []

            def note(place: int, x: Tensor, weights: Tensor, groups: int) -> tuple[Tensor, Tensor]:
                weights = weights.read()
                if _depends_on(x, inputs) and not _depends_on(weights, inputs):
                    groups_by_place[place] = groups
                    found.append((x, weights))
                return x, weights

            values = dict(zip(named.values(), inputs, strict=True))
            with _replacing_factors(note):
                self.model(symbolic.substituted(structure, values), training=False)
            return found

        traced = function(factors_of, [TensorSpec(x.spec().shape, x.dtype) for x in named.values()])
        kept, count = [], 0
        for batch in batches(data, specs, finite=True):
            kept.append(batch)
            if (count := count + batch.count) >= most_samples:
                break

        def runs() -> Iterator[list[Any]]:
            for batch in kept:
                yield nest.map_structure(np.asarray, traced(*batch.feeds.values()))

        if not next(runs()):
            raise ValueError(f'"{self.model.name}" has no dense or convolutional layer to quantize')
        found = initial_rounding(runs, list(groups_by_place.values()))
        self.roundings = []
        for place, (grid, factors) in zip(groups_by_place, found, strict=True):
            rounding = _Rounding(place, 0 if factors is None else len(factors))
            rounding.step.assign(grid.scale)
            rounding.zero_point.assign(grid.zero_point)
            if factors is not None:
                rounding.factors.assign(factors)
            self.roundings.append(rounding)

    def _placeholders(self) -> Any:
        return self.model._placeholders()

    def _adapted(self, inputs: Any) -> Any:
        return inputs

    def _named_outputs(self, outputs: Any) -> dict[str, Any]:
        return self.model._named_outputs(outputs)

    def summary(self, *args: Any, **kwargs: Any) -> None:
        self.model.summary(*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        if self.roundings is None:
            raise ValueError(f'"{self.name}" has no ranges to save yet: fit it first')
        roundings = [[each.place, each.channels] for each in self.roundings]
        model = wiring.describe_layer(self.model)
        return {"name": self.name, "model": model, "roundings": roundings}

    @classmethod
    def from_config(
        cls, config: Mapping[str, Any], custom_objects: Mapping[str, object] | None = None
    ) -> Self:
        with custom_object_scope(custom_objects):
            model = wiring.make_layer(config["model"])
        if not isinstance(model, Model):
            raise ValueError(f"it wraps a {type(model).__name__}, not a model")
        return cls(model, config["roundings"], name=config["name"])


name_builtin(Layer.family, QuantizationAware, "QuantizationAware")


def quantize_model(to_quantize: Model, calibration: Any = None) -> Model:
    """Wraps a trained model, to be compiled, fitted, and converted with quantize="int8".

    Each dense or convolutional layer then sees its input and its weights rounded to eight bits, and
    the inputs' ranges are learned with the rest. They start from `calibration`, else from the first
    samples that `fit` is given. The wrapper trains the model's own weights, not a copy of them.
    """
    if not isinstance(to_quantize, Model) or isinstance(to_quantize, QuantizationAware):
        raise TypeError(f"quantize_model takes a Keras model in float, not {to_quantize!r}")
    if to_quantize._placeholders() is None:
        raise ValueError(f'the inputs of "{to_quantize.name}" are not known: call or fit it first')
    wrapper = QuantizationAware(to_quantize)
    if calibration is not None:
        wrapper._calibrate(calibration)
    return wrapper
