"""Steps that are a function of the user's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.reductions import top_k
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, dims
from edgeflow_converter.ir.task import IMAGE_SIZE, Answer, Medium, NetworkInput, Prepared
from edgeflow_converter.pipelines.classification import Classification, RawOutput

_DETECTION_TYPES = {"classes": np.int32, "scores": np.float32, "boxes": np.float32}


@dataclass(frozen=True)
class Traced:
    """A function on graph values. It gives a dict where the user's does, and else a list."""

    parameters: Sequence[str]
    call: Callable[[Sequence[Value]], Mapping[str, Value] | Sequence[Value]]


@dataclass(frozen=True)
class FunctionBefore:
    """It takes the pixels, or the samples and their rate. Its results may lack the batch axis."""

    function: Traced
    medium: Medium
    text: ClassVar[None] = None

    def apply(self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]) -> Prepared:
        if len(self.function.parameters) != len(sample):
            raise ConversionError(f"preprocess must take {' and '.join(sample)}, and nothing else")
        results, names = self.function.call(list(sample.values())), [port.name for port in ports]
        if not isinstance(results, Mapping) and len(results) == len(names):
            results = dict(zip(names, results, strict=True))
        if not isinstance(results, Mapping) or set(results) != set(names):
            raise ConversionError(
                f"preprocess must give the network's inputs, {', '.join(names)}: "
                "in that order, or as a dict"
            )
        return Prepared({port.name: _with_batch(results[port.name], port) for port in ports})


def _with_batch(x: Value, port: NetworkInput) -> Value:
    """Sizes that follow from the sample's are checked in each run, and are then known."""
    x = arrays.expand_dims(x, 0) if x.ndim == len(port.shape) - 1 else x
    if x.ndim != len(port.shape):
        return x
    sizes = arrays.sizes(x)
    for axis, wanted in enumerate(port.shape):
        if isinstance(wanted, int) and isinstance(sizes[axis], Value):
            message = f'preprocess does not give "{port.name}" a size of {wanted} on axis {axis}'
            x = p.check(x, p.equal(sizes[axis], wanted), message=message)
            sizes[axis] = wanted
    return arrays.reshape(x, sizes)


@dataclass(frozen=True)
class FunctionAfter:
    """It takes the network's outputs, by their names or else in order, and perhaps `image_size`."""

    function: Traced
    answer: Answer

    def apply(
        self, results: Mapping[str, Value], context: Mapping[str, Value]
    ) -> Mapping[str, Value]:
        answers = self.function.call(self._arguments(results, context))
        if self.answer is Answer.DETECTIONS:
            return _detections(answers)
        values = list(answers.values() if isinstance(answers, Mapping) else answers)
        if len(values) != 1:
            raise ConversionError(
                f"postprocess gives {len(values)} tensors. It must give one, or else a dict of "
                'classes, scores and boxes with task="object-detection"'
            )
        last_step = Classification("none") if self.answer is Answer.CLASSES else RawOutput()
        return last_step.apply({"answer": values[0]}, context)

    def _arguments(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> list[Value]:
        parameters = self.function.parameters
        given = {IMAGE_SIZE: context[IMAGE_SIZE]} if IMAGE_SIZE in context else {}
        outputs = [name for name in parameters if name not in given]
        if all(name in results for name in outputs):
            given |= results
        elif len(outputs) == len(results):
            given |= dict(zip(outputs, results.values(), strict=True))
        else:
            raise ConversionError(
                f"postprocess must take the network's outputs, {', '.join(results)}: "
                "all in that order, or some by their names"
            )
        return [given[name] for name in parameters]


def _detections(answers: Mapping[str, Value] | Sequence[Value]) -> dict[str, Value]:
    if isinstance(answers, Mapping) and set(answers) == set(_DETECTION_TYPES):
        classes, scores, boxes = (answers[name] for name in _DETECTION_TYPES)
        if (
            classes.ndim == scores.ndim == 1
            and boxes.ndim == 2
            and dims.may_equal(boxes.shape[1], 4)
        ):
            typed = {name: arrays.cast(answers[name], t) for name, t in _DETECTION_TYPES.items()}
            _, best_first = top_k(typed["scores"], arrays.size(scores, 0))
            return {name: arrays.take(x, best_first) for name, x in typed.items()}
    raise ConversionError(
        "a detector's postprocess must give a dict of classes [n], scores [n] and boxes [n, 4]"
    )
