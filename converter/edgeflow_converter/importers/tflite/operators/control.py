"""Control flow and resource variables. A branch or a loop passes on those that it changes."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter.compose import arrays, control
from edgeflow_converter.importers.tflite.handlers import DeferredWrites, Item, Operands, handles
from edgeflow_converter.importers.tflite.operators import lists
from edgeflow_converter.importers.tflite.steps import Site, tensors_of
from edgeflow_converter.importers.tflite.translation import translate
from edgeflow_converter.importers.tflite.variables import Resource, resource_named, uses_of
from edgeflow_converter.ir import Value


@handles("IF", operands=Operands.STORED)
def if_(
    flag: Value, *operands: Item, site: Site, then_subgraph_index: int, else_subgraph_index: int
) -> Sequence[Value]:
    branches = then_subgraph_index, else_subgraph_index
    changed = sorted(uses_of(site.model, branches, operands).changed)

    def run(index: int) -> list[Value]:
        variables = dict(site.variables)
        results = tensors_of(translate(site.model, index, operands, variables))
        return [*results, *(variables[name] for name in changed)]

    if not site.outputs and not changed:
        return []
    results = control.cond(
        arrays.reshape(flag, []), lambda: run(branches[0]), lambda: run(branches[1])
    )
    site.variables.update(zip(changed, results[len(site.outputs) :], strict=True))
    return results[: len(site.outputs)]


def _steps_joined(x: Value) -> Value:
    """[steps, writes in a step, ...] as [writes, ...]."""
    steps, writes, *others = arrays.sizes(x)
    return arrays.reshape(x, [steps * writes, *others])


@handles("WHILE", operands=Operands.STORED)
def while_(
    *operands: Item, site: Site, cond_subgraph_index: int, body_subgraph_index: int
) -> list[Item]:
    """Operands that the body returns untouched are not carried, so that weights stay constants.

    Nor is a list that the loop only writes, which would be copied in every step. The body emits
    its items instead, and they are set after the loop.
    """
    test, body = (site.model.subgraphs[i] for i in (cond_subgraph_index, body_subgraph_index))
    filled = [i for i in range(len(operands)) if lists.only_writes((test, body), i)]
    ends = enumerate(zip(body.inputs, body.outputs, operands, strict=True))
    carried = [
        i
        for i, (first, last, x) in ends
        if first != last and not isinstance(x, Resource) and i not in filled
    ]
    uses = uses_of(site.model, [cond_subgraph_index, body_subgraph_index], operands)
    changed = sorted(uses.changed)

    def tested(values: Sequence[Item], variables: dict[str, Value]) -> list[Value]:
        (flag,) = tensors_of(translate(site.model, cond_subgraph_index, values, variables))
        state = [*tensors_of(values[i] for i in carried), *(variables[name] for name in changed)]
        return [arrays.reshape(flag, []), *state]

    def unpacked(state: Sequence[Value]) -> tuple[list[Item], dict[str, Value]]:
        values = dict(enumerate(operands)) | dict(zip(carried, state, strict=False))
        return list(values.values()), dict(zip(changed, state[len(carried) :], strict=True))

    def step(*state: Value) -> list[Value]:
        values, updated = unpacked(state)
        values = [DeferredWrites() if i in filled else x for i, x in enumerate(values)]
        variables = site.variables | updated
        results = translate(site.model, body_subgraph_index, values, variables)
        writes = (x for x in results if isinstance(x, DeferredWrites))
        emitted = [arrays.stack(part) for x in writes for part in (x.indices, x.elements)]
        return tested(results, variables) + emitted

    flag, *initial = tested(operands, site.variables)
    final = control.while_loop(flag, step, initial) if initial else ()
    results, updated = unpacked(final[: len(initial)])
    emitted = map(_steps_joined, final[len(initial) :])
    for i in filled:
        results[i] = lists.written(results[i], next(emitted), next(emitted))
    site.variables.update(updated)
    return results


# The ignored options only help an accelerator to recognise the decomposition.
@handles(
    "STABLEHLO_COMPOSITE",
    operands=Operands.STORED,
    ignores=["name", "version", "composite_attributes"],
)
def composite(*operands: Item, site: Site, decomposition_subgraph_index: int) -> list[Item]:
    return translate(site.model, decomposition_subgraph_index, operands, site.variables)


@handles("CALL_ONCE", operands=Operands.STORED, ignores=["init_subgraph_index"])
def call_once() -> list[Item]:
    """Its subgraph has run at conversion, to give the states their initial values."""
    return []


@handles("VAR_HANDLE", operands=Operands.STORED)
def var_handle(*, container: bytes | None = None, shared_name: bytes | None = None) -> list[Item]:
    return [resource_named(container, shared_name)]


@handles("READ_VARIABLE", operands=Operands.STORED)
def read_variable(resource: Resource, *, site: Site) -> Value:
    return site.variables[resource.name]


@handles("ASSIGN_VARIABLE", operands=Operands.STORED)
def assign_variable(resource: Resource, value: Item, *, site: Site) -> list[Item]:
    (site.variables[resource.name],) = tensors_of([value])
    return []
