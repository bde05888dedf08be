"""PyTorch, as the reference for its own models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.node import Argument, Target, map_aggregate

from edgeflow_converter.importers.engine import Arrays, Engine
from edgeflow_converter.importers.torch.importer import UPDATES, Import, stored_tensor
from edgeflow_converter.importers.torch.scope import tensor_name
from edgeflow_converter.importers.torch.tensors import (
    NARROW_FLOATS,
    array_of,
    stored_dtype,
    widened,
)

_CPU = torch.device("cpu")


def _on_cpu_in_float32(argument: object) -> object:
    if isinstance(argument, torch.Tensor):
        return argument.detach().to(_CPU, widened(argument.dtype))
    if isinstance(argument, torch.dtype):
        return widened(argument)
    return _CPU if isinstance(argument, torch.device) else argument


class _Runner(Interpreter):
    """Runs a graph on the CPU, with float32 in the place of narrower floats."""

    def __init__(self, module: GraphModule, seen: Arrays | None = None) -> None:
        super().__init__(module)
        self.extra_traceback, self.seen = False, seen

    def call_function(
        self, target: Target, args: tuple[Argument, ...], kwargs: dict[str, Argument]
    ) -> object:
        args, kwargs = map_aggregate((args, kwargs), _on_cpu_in_float32)  # type: ignore[arg-type]
        return super().call_function(target, args, kwargs)

    def run_node(self, n: Node) -> object:
        result = super().run_node(n)
        is_tensor = isinstance(result, torch.Tensor) and not result.is_complex()
        if self.seen is not None and is_tensor and n.op == "call_function":
            self.seen[tensor_name(n)] = array_of(result)
        return result


def _run_graph(
    program: ExportedProgram,
    leaves: list[object],
    state: dict[str, torch.Tensor],
    seen: Arrays | None = None,
) -> list[object]:
    """The outputs of an exported program. `state` holds the tensors that it updates."""
    given, signature = iter(leaves), program.graph_signature
    arguments: list[object] = []
    for spec in signature.input_specs:
        if spec.kind == InputKind.USER_INPUT:
            arguments.append(_on_cpu_in_float32(next(given)))
        elif spec.target in state:
            state[spec.target] = state[spec.target].to(_CPU, widened(state[spec.target].dtype))
            arguments.append(state[spec.target])
        else:
            arguments.append(_on_cpu_in_float32(stored_tensor(program, spec)))
    results = _Runner(program.graph_module, seen).run(*arguments, enable_io_processing=False)
    pairs = list(zip(signature.output_specs, results, strict=True))
    state.update({str(spec.target): y for spec, y in pairs if spec.kind in UPDATES})
    return [y for spec, y in pairs if spec.kind == OutputKind.USER_OUTPUT]


def _is_plain(program: ExportedProgram) -> bool:
    """Whether it computes on the CPU, and in no float of under 32 bits."""
    traced = (node.meta.get("val") for node in program.graph.nodes)
    tensors = (x for x in traced if isinstance(x, torch.Tensor))
    return all(x.dtype not in NARROW_FLOATS and x.device == _CPU for x in tensors)


def pytorch_engine(imported: Import) -> Engine:
    """A module runs as itself, and an exported program as its graph was before any decomposing.

    The caller's module or program is left as it was: updates go to copies of its buffers.
    """
    export, lowered = imported.export, imported.lowered
    is_plain, specs = _is_plain(lowered), lowered.graph_signature
    updated = {spec.target for spec in specs.output_specs if spec.kind in UPDATES}
    returned = zip(specs.output_specs, lowered.graph.output_node().args[0], strict=True)  # type: ignore[arg-type]
    output_nodes = [node for spec, node in returned if spec.kind == OutputKind.USER_OUTPUT]
    state: dict[str, torch.Tensor] = {}

    def initial_state() -> dict[str, torch.Tensor]:
        held = (spec for spec in specs.input_specs if spec.target in updated)
        return {str(spec.target): stored_tensor(lowered, spec).detach().clone() for spec in held}

    def leaves(feeds: Arrays) -> list[object]:
        def given(name: str, traced: object) -> object:
            if isinstance(traced, torch.Tensor):
                return torch.tensor(feeds[name].copy())
            return int(feeds[name]) if name in export.ports else traced

        return [given(name, traced) for name, traced in export.inputs.items()]

    def named(results: Sequence[object]) -> Arrays:
        outputs = {}
        for name, y, node in zip(export.output_names, results, output_nodes, strict=True):
            if isinstance(y, torch.Tensor):
                outputs[name] = array_of(y).astype(stored_dtype(node.meta["val"].dtype))
            elif y is not None:
                outputs[name] = np.array(y)
        return outputs

    def run(signature: str, feeds: Arrays) -> Arrays:
        state.update(state or initial_state())
        with torch.no_grad():
            if export.call and is_plain:
                return named(export.call(leaves(feeds), state))
            return named(_run_graph(export.program if is_plain else lowered, leaves(feeds), state))

    def intermediates(signature: str, feeds: Arrays) -> Arrays:
        seen: Arrays = {}
        with torch.no_grad():
            outputs = named(_run_graph(lowered, leaves(feeds), initial_state(), seen))
        return seen | outputs

    return Engine(f"PyTorch {torch.__version__}", run, intermediates, state.clear)
