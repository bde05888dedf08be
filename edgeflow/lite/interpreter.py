"""TensorFlow Lite's Interpreter, over ours."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow.lite.experimental import OpResolverType
from edgeflow.lite.models import LoadedModel, Port
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array
from edgeflow_runtime import Error
from edgeflow_runtime.arguments import as_port_array, unknown_name
from edgeflow_runtime.hub import local_path


def _key(signature: str) -> str:
    return "serving_default" if signature == DEFAULT_SIGNATURE else signature


class SignatureRunner:
    """Takes a signature's inputs by name, at any size that it allows, and gives a dict."""

    def __init__(self, model: LoadedModel, signature: str) -> None:
        self._model, self._signature = model, signature

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        self._model.prepare(self._signature, {name: np.shape(x) for name, x in inputs.items()})
        return self._model.runtime.run(inputs, self._signature)

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return {port.spec.name: port.details() for port in self._model.ports[self._signature][0]}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return {port.spec.name: port.details() for port in self._model.ports[self._signature][1]}


class Interpreter:
    """Runs a .eflow file, or a .tflite file that it converts in memory, whatever their names."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
    ) -> None:
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"{experimental_op_resolver_type!r} is not an OpResolverType")
        if (model_path is None) == (model_content is None):
            raise ValueError("give either model_path or model_content")
        if experimental_delegates:
            raise ValueError("there are no delegates: every operator runs on edgeflow's kernels")
        if model_path is None:
            content = bytes(model_content or b"")
        else:
            content = Path(local_path(model_path)).read_bytes()
        self._model = LoadedModel(content, None if num_threads in (-1, 0) else num_threads)
        self._signature, (self._inputs, self._outputs) = next(iter(self._model.ports.items()))
        self._feeds = {x.spec.name: np.zeros(x.shape, x.spec.dtype) for x in self._inputs}
        self._results: dict[str, Array] = {}

    def allocate_tensors(self) -> None:
        """Takes on any new sizes. `invoke` would too, so this only brings their errors forward."""
        self._model.prepare(self._signature, {name: x.shape for name, x in self._feeds.items()})

    def get_input_details(self) -> list[dict[str, Any]]:
        return [replace(x, shape=self._feeds[x.spec.name].shape).details() for x in self._inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [replace(y, shape=self._result(y).shape).details() for y in self._outputs]

    def _result(self, port: Port) -> Array:
        """Before `invoke` it is zeros, of a shape that may take a trial run to find."""
        if not self._results:
            self.allocate_tensors()
            runtime, shapes = self._model.runtime, {y.spec.name: y.shape for y in self._outputs}
            if any(not isinstance(n, int) for y in self._outputs for n in y.spec.shape) or any(
                self._feeds[x.spec.name].shape != x.shape for x in self._inputs
            ):
                state = runtime.get_state()
                # A free size counts as 1 until it is set, which may be too small for the model.
                with suppress(Error):
                    shapes = {name: y.shape for name, y in runtime.run(self._feeds).items()}
                runtime.set_state(state)
            specs = (y.spec for y in self._outputs)
            self._results = {y.name: np.zeros(shapes[y.name], y.dtype) for y in specs}
        return self._results[port.spec.name]

    def _input(self, index: int) -> Port:
        for port in self._inputs:
            if port.index == index:
                return port
        inputs = [x.index for x in self._inputs]
        raise ValueError(f"the tensor {index} is not an input; the inputs are {inputs}")

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        port, shape = self._input(input_index), tuple(map(int, tensor_size))
        self._model.require_resizable(port, shape, strict=strict)
        self._feeds[port.spec.name], self._results = np.zeros(shape, port.spec.dtype), {}

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies the value. A size that the model leaves free may change without a resize."""
        spec = self._input(tensor_index).spec
        if np.shape(value) == self._feeds[spec.name].shape:
            spec = replace(spec, shape=np.shape(value))
        self._feeds[spec.name] = np.array(as_port_array(value, spec))

    def invoke(self) -> None:
        self.allocate_tensors()
        self._results = self._model.runtime.run(self._feeds)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives an input's or an output's own array."""
        for port in self._outputs:
            if port.index == tensor_index:
                return lambda: self._result(port)
        if tensor_index not in (x.index for x in self._inputs):
            raise ValueError(f"the tensor {tensor_index} is neither an input nor an output")
        return lambda: self._feeds[self._input(tensor_index).spec.name]

    def get_tensor(self, tensor_index: int) -> Array:
        return self.tensor(tensor_index)().copy()

    def reset_all_variables(self) -> None:
        self._model.runtime.reset_state()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            _key(name): {
                "inputs": [x.spec.name for x in takes],
                "outputs": [y.spec.name for y in gives],
            }
            for name, (takes, gives) in self._model.ports.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out where there is only one."""
        names = {_key(name): name for name in self._model.ports}
        if signature_key is None and len(names) > 1:
            raise ValueError(f"choose one of the signatures {', '.join(names)}")
        if signature_key is not None and signature_key not in names:
            raise unknown_name("signature", signature_key, names)
        return SignatureRunner(
            self._model, names[signature_key] if signature_key else self._signature
        )
