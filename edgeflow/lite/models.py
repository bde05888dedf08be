"""A .eflow or .tflite file as TensorFlow Lite describes it: numbered tensors, with shapes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeflow_runtime import Interpreter, Spec

Shape = tuple[int, ...]


@dataclass
class Port:
    """An input or output. `spec` has its name in the signature, and `name` is its tensor's."""

    spec: Spec
    index: int
    name: str
    shape: Shape

    def details(self) -> dict[str, Any]:
        spec, count = self.spec, int(bool(self.spec.scale))
        free = [size if isinstance(size, int) else -1 for size in spec.shape]
        return {
            "name": self.name,
            "index": self.index,
            "shape": np.array(self.shape, np.int32),
            "shape_signature": np.array(free, np.int32),
            "dtype": spec.dtype.type,
            "quantization": (spec.scale, spec.zero_point),
            "quantization_parameters": {
                "scales": np.full(count, spec.scale, np.float32),
                "zero_points": np.full(count, spec.zero_point, np.int32),
                "quantized_dimension": 0,
            },
            "sparsity_parameters": {},
        }


def _takes(spec: Spec, shape: Shape) -> bool:
    pairs = zip(spec.shape, shape, strict=False)
    return len(shape) == len(spec.shape) and all(a == b or not isinstance(a, int) for a, b in pairs)


class LoadedModel:
    """`ports` has the inputs and the outputs of each signature."""

    def __init__(self, content: bytes, threads: int | None) -> None:
        self._threads = threads
        self._tflite = content if content[4:8] == b"TFL3" else None
        self._overrides: dict[str, Shape] = {}
        self.runtime = self._converted({}) if self._tflite else Interpreter(content, threads)
        self.ports = self._tflite_ports(content) if self._tflite else self._own_ports()

    def _converted(self, shapes: Mapping[str, Shape]) -> Interpreter:
        from edgeflow_converter.conversion import compile_program
        from edgeflow_converter.importers.registry import load_source

        program = load_source(self._tflite, input_shapes=shapes)
        return Interpreter(compile_program(program), self._threads)

    def _own_ports(self) -> dict[str, tuple[list[Port], list[Port]]]:
        def numbered(specs: Sequence[Spec], first: int) -> list[Port]:
            return [
                Port(spec, i, spec.name, tuple(n if isinstance(n, int) else 1 for n in spec.shape))
                for i, spec in enumerate(specs, first)
            ]

        return {
            name: (numbered(each.inputs, 0), numbered(each.outputs, len(each.inputs)))
            for name, each in self.runtime.signatures.items()
        }

    def _tflite_ports(self, content: bytes) -> dict[str, tuple[list[Port], list[Port]]]:
        from edgeflow_converter.importers.tflite.reader import read_model

        def listed(specs: Sequence[Spec], indices: Mapping[str, int], tensors: Any) -> list[Port]:
            numbered = ((spec, indices[spec.name]) for spec in specs)
            return [Port(spec, i, tensors[i].name, tensors[i].shape) for spec, i in numbered]

        ports = {}
        for stored in read_model(content).signatures:
            own, tensors = self.runtime.signatures[stored.name], stored.subgraph.tensors
            ports[stored.name] = (
                listed(own.inputs, stored.inputs, tensors),
                listed(own.outputs, stored.outputs, tensors),
            )
        return ports

    def require_resizable(self, port: Port, shape: Shape, *, strict: bool) -> None:
        if min(shape, default=0) < 0 or not (
            _takes(port.spec, shape) or (self._tflite and not strict)
        ):
            raise ValueError(f'"{port.name}" is {port.spec}, and cannot become {list(shape)}')

    def prepare(self, signature: str, shapes: Mapping[str, Shape]) -> None:
        """As in TensorFlow Lite, a .tflite file's fixed sizes may change: it is converted anew."""
        specs = self.runtime.signatures[signature].inputs
        if self._tflite and not all(_takes(x, shapes[x.name]) for x in specs if x.name in shapes):
            overrides, state = self._overrides | dict(shapes), self.runtime.get_state()
            self.runtime, self._overrides = self._converted(overrides), overrides
            self.runtime.set_state(state)
