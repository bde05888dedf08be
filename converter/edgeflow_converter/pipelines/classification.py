"""The steps after a classifier, and after a network whose output is itself the answer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from edgeflow_converter.agreement.traits import has_probabilities
from edgeflow_converter.compose import activations, arrays, reductions
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Program, Value
from edgeflow_converter.ir.task import Answer
from edgeflow_converter.ir.types import FLOAT32

ScoreFunction: TypeAlias = Literal["softmax", "sigmoid", "none"]


def outputs_of(program: Program) -> dict[str, Value]:
    """Those of the default signature."""
    graph = next(iter(program.signatures.values()))
    return {port.name: y for port, y in zip(graph.output_ports, graph.outputs, strict=False)}


def chosen_output(results: Mapping[str, Value], name: str | None) -> Value:
    """The output of that name, or the only one."""
    listed = ", ".join(f'"{each}"' for each in results)
    if name is None and len(results) != 1:
        raise ConversionError(
            f"the network has the outputs {listed}: say which holds the answer, "
            "with the postprocess option output"
        )
    if name is not None and name not in results:
        raise ConversionError(f'the network has no output "{name}"; it has {listed}')
    return next(iter(results.values())) if name is None else results[name]


@dataclass(frozen=True)
class Classification:
    """One score for each class.

    With `binary`, the network gives one number, for the second of two classes.
    """

    function: ScoreFunction = "softmax"
    output: str | None = None
    binary: bool = False
    answer: ClassVar[Answer] = Answer.CLASSES

    def apply(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> dict[str, Value]:
        y = chosen_output(results, self.output)
        if sum(size != 1 for size in y.shape) > 1:
            raise ConversionError(
                f"the output has the shape {list(y.shape)} for one sample, "
                "which is not one score for each class"
            )
        scores = arrays.reshape(arrays.cast(y, FLOAT32), [-1])
        if self.function == "softmax":
            scores = reductions.softmax(scores)
        elif self.function == "sigmoid":
            scores = activations.sigmoid(scores)
        if self.binary:
            scores = arrays.concatenate([1.0 - scores, scores], 0)
        return {"scores": scores}


def classification_steps(
    source: Program, function: ScoreFunction | None = None, output: str | None = None
) -> Classification:
    """Unless `function` is given, an output that is probabilities already is left as it is.

    A lone score is that of the second class, if two classes are named.
    """
    y = chosen_output(outputs_of(source), output)
    is_lone = y.shape[-1:] == (1,) and y.ndim <= 2
    if function is None:
        function = "none" if has_probabilities(y) else "sigmoid" if is_lone else "softmax"
    return Classification(function, output, is_lone and len(source.provenance.labels or ()) == 2)


@dataclass(frozen=True)
class RawOutput:
    """An output as it is, without its batch axis."""

    output: str | None = None
    answer: ClassVar[Answer] = Answer.VALUES

    def apply(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> dict[str, Value]:
        y = arrays.cast(chosen_output(results, self.output), FLOAT32)
        has_batch = y.ndim > 1 and y.shape[0] == 1
        return {"values": arrays.squeeze(y, 0) if has_batch else y}
