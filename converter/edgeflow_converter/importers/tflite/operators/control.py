"""Control flow and resource variables. A branch or a loop passes on those that it changes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from edgeflow_converter.compose import arrays, control
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import Operands, handles
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.importers.tflite.translation import translate
from edgeflow_converter.importers.tflite.variables import Resource, resource_named, uses_of
from edgeflow_converter.ir import Value


def _require_tensors(values: Sequence[Any]) -> None:
    if not all(isinstance(value, Value) for value in values):
        raise OperandError("control flow cannot choose among complex tensors or resources")


@handles("IF", operands=Operands.STORED)
def if_(
    flag: Value, *operands: Any, site: Site, then_subgraph_index: int, else_subgraph_index: int
) -> Any:
    branches = then_subgraph_index, else_subgraph_index
    changed = sorted(uses_of(site.model, branches, operands).changed)

    def run(index: int) -> list[Any]:
        variables = dict(site.variables)
        results = translate(site.model, index, operands, variables)
        _require_tensors(results)
        return [*results, *(variables[name] for name in changed)]

    if not site.outputs and not changed:
        return []
    results = control.cond(
        arrays.reshape(flag, []), lambda: run(branches[0]), lambda: run(branches[1])
    )
    site.variables.update(zip(changed, results[len(site.outputs) :], strict=True))
    return results[: len(site.outputs)]


@handles("WHILE", operands=Operands.STORED)
def while_(*operands: Any, site: Site, cond_subgraph_index: int, body_subgraph_index: int) -> Any:
    """Operands that the body returns untouched are not carried, so that weights stay constants."""
    body = site.model.subgraphs[body_subgraph_index]
    ends = enumerate(zip(body.inputs, body.outputs, operands, strict=True))
    carried = [i for i, (first, last, x) in ends if first != last and not isinstance(x, Resource)]
    uses = uses_of(site.model, [cond_subgraph_index, body_subgraph_index], operands)
    changed = sorted(uses.changed)

    def tested(values: Sequence[Any], variables: dict[str, Any]) -> list[Any]:
        (flag,) = translate(site.model, cond_subgraph_index, values, variables)
        state = [*(values[i] for i in carried), *(variables[name] for name in changed)]
        _require_tensors(state)
        return [arrays.reshape(flag, []), *state]

    def unpacked(state: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        values = dict(enumerate(operands)) | dict(zip(carried, state, strict=False))
        return list(values.values()), dict(zip(changed, state[len(carried) :], strict=True))

    def step(*state: Any) -> list[Any]:
        values, updated = unpacked(state)
        variables = site.variables | updated
        return tested(translate(site.model, body_subgraph_index, values, variables), variables)

    flag, *initial = tested(operands, site.variables)
    results, updated = unpacked(control.while_loop(flag, step, initial) if initial else [])
    site.variables.update(updated)
    return results


# The ignored options only help an accelerator to recognise the decomposition.
@handles(
    "STABLEHLO_COMPOSITE",
    operands=Operands.STORED,
    ignores=["name", "version", "composite_attributes"],
)
def composite(*operands: Any, site: Site, decomposition_subgraph_index: int) -> Any:
    return translate(site.model, decomposition_subgraph_index, operands, site.variables)


@handles("CALL_ONCE", operands=Operands.STORED, ignores=["init_subgraph_index"])
def call_once() -> Any:
    """Its subgraph has run at conversion, to give the states their initial values."""
    return []


@handles("VAR_HANDLE", operands=Operands.STORED)
def var_handle(*, container: bytes | None = None, shared_name: bytes | None = None) -> Any:
    return [resource_named(container, shared_name)]


@handles("READ_VARIABLE", operands=Operands.STORED)
def read_variable(resource: Resource, *, site: Site) -> Any:
    return site.variables[resource.name]


@handles("ASSIGN_VARIABLE", operands=Operands.STORED)
def assign_variable(resource: Resource, value: Value, *, site: Site) -> Any:
    _require_tensors([value])
    site.variables[resource.name] = value
    return []
