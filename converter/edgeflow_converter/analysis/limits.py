"""Refusing a model that the runtime could load, but never run."""

from __future__ import annotations

import os
from collections.abc import Iterator

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Graph, Kind, Node, Program, dims
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_runtime import InputError, Interpreter, Model, ModelError

# The runtime's own limits.
MOST_NESTED_GRAPHS = 32
LONGEST_WINDOW = 2**22
MOST_BYTES = 2**36
_MOST_SUBGRAPHS = 2**16
_MOST_ELEMENTS_TRIED = 2**26
TOO_DEEP = f"its branches and loops are nested more than {MOST_NESTED_GRAPHS} deep"


class _Planned(Exception):
    """Ends a trial run after its first node. By then the runtime has planned the first segment."""


def _window_lengths(node: Node) -> Iterator[tuple[str, int]]:
    attributes = node.attributes
    if node.primitive.kind not in (Kind.WINDOW, Kind.CONVOLUTION):
        return
    size = attributes.get("size") or dims.static(node.operands.weights.shape[:2]) or (1, 1)
    for taps, dilation in zip(size, attributes["dilations"], strict=True):
        yield "window", taps * dilation
    yield "stride", max(attributes["strides"])
    yield "padding", max(attributes["pads"])


def _require_node_fits(node: Node) -> None:
    for what, length in _window_lengths(node):
        if length > LONGEST_WINDOW:
            raise ConversionError(
                f'in "{node.layer}": a {what} of {length:,} is over the limit of {LONGEST_WINDOW:,}'
            )
    for y in node.outputs:
        # A free size counts as 1, the least that gives any result.
        least = dims.element_count(size for size in y.shape if isinstance(size, int))
        if least * y.dtype.itemsize > MOST_BYTES:
            raise ConversionError(
                f'in "{node.layer}": a tensor of {y.type} is over the limit of '
                f"{MOST_BYTES >> 30} GiB"
            )


def _levels(program: Program) -> Iterator[list[Graph]]:
    """The subgraphs of the signatures, then the subgraphs of those, and so on."""
    graphs = list(program.signatures.values())
    while graphs := [
        inner for x in graphs for node in x.nodes for inner in subgraphs(node).values()
    ]:
        yield graphs


def require_shallow(program: Program) -> None:
    """Before the passes, whose time and stack grow with the depth."""
    if sum(1 for _ in _levels(program)) > MOST_NESTED_GRAPHS:
        raise ConversionError(f"cannot convert the model: {TOO_DEEP}")


def require_within_limits(program: Program) -> None:
    """Checks every node of every branch, since a trial run would reach only some of them."""
    if sum(map(len, _levels(program))) > _MOST_SUBGRAPHS:
        raise ConversionError(f"the model has more than {_MOST_SUBGRAPHS:,} branches and loops")
    for graph in program.signatures.values():
        for node in graph.all_nodes():
            _require_node_fits(node)


def _can_be_tried(graph: Graph) -> bool:
    """Whether a start on zeros is cheap and sure to end, and fails only if every run would."""
    values = (*graph.inputs, *(y for node in graph.nodes for y in node.outputs))
    # A free size counts as infinite.
    largest = max((dims.element_count(x.shape) for x in values), default=0)
    decides = any(node.primitive is p.check or subgraphs(node) for node in graph.nodes)
    holds_sizes = any(x.contents is not None for x in graph.inputs)
    return largest <= _MOST_ELEMENTS_TRIED and not decides and not holds_sizes


def _stop(node: int, results: object) -> None:
    raise _Planned


def require_runnable(program: Program, path: str | os.PathLike[str]) -> None:
    """Has the runtime load the file that was written from `program`, and plan what it can of it."""
    try:
        model = Model(path, check_weights=False)
        for name, graph in program.signatures.items():
            if _can_be_tried(graph):
                _plan(model, name, graph)
    except (ModelError, InputError) as error:
        raise ConversionError(f"the runtime would refuse the result: {error}") from None


def _plan(model: Model, signature: str, graph: Graph) -> None:
    try:
        inputs = zip(graph.input_ports, graph.inputs, strict=False)
        zeros = {port.name: np.zeros(dims.static(x.shape) or (), x.dtype) for port, x in inputs}
        Interpreter(model, threads=1).trace(zeros, _stop, signature)
    except _Planned:
        pass
    except MemoryError as error:
        # The machine that runs the model may have more memory than this one.
        if "limit" in str(error):
            raise ConversionError(f"the runtime would refuse the result: {error}") from None
