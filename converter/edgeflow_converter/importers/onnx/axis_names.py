"""Which input axes of one name have to be equal.

Exporters take any name for any axis, and ONNX Runtime never compares them, so people call both a
decoder's and an encoder's length "sequence". For edgeflow one name is one size: the passes rely on
it, and a run checks it. So axes keep a common name only where the graph lays one against the other.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from edgeflow_converter import ir
from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Graph, Node, Value, dims
from edgeflow_converter.ir.graph import subgraphs

# An input's name, and an axis of it.
Axis: TypeAlias = tuple[str, int]
# With more unrelated groups than this, the name is that of a cache's length, once for each layer.
_MOST_GROUPS = 4


def _sizes(x: Value, *, with_elements: bool) -> set[dims.Symbol]:
    elements = x.contents.flat if with_elements and x.contents is not None else ()
    return {size for size in (*x.shape, *elements) if isinstance(size, dims.Symbol)}


def _sizes_that_meet(node: Node) -> Iterator[tuple[dims.Symbol, dims.Symbol]]:
    """Sizes from two operands that the result does not keep side by side."""
    reads_sizes = node.primitive in (p.reshape, p.broadcast, p.equal)
    operands = [_sizes(x, with_elements=reads_sizes) for x in node.inputs if x is not None]
    if node.primitive is p.attention:
        # Queries and keys have only the batch in common.
        operands[0] &= set(node.operands.queries.shape[:1])
    results = {size for y in node.outputs for size in _sizes(y, with_elements=False)}
    kept = {name for size in results if not size.is_broadcast for name in size.sources}
    for first, second in itertools.combinations(operands, 2):
        pairs = list(itertools.product(first - second, second - first))
        # A broadcast or a product keeps neither size. Other nodes keep one to stand for both.
        both_lost = [(a, b) for a, b in pairs if not (a.sources <= kept or b.sources <= kept)]
        yield from both_lost or ((a, b) for a, b in pairs if not a.sources | b.sources <= kept)


def _groups(graph: Graph, names: Mapping[str, str]) -> dict[str, set[str]]:
    """For each size of the graph's inputs, those that it must equal. `names` has the source's."""
    groups = {size: {size} for size in names}
    for node in graph.all_nodes():
        for a, b in () if subgraphs(node) else _sizes_that_meet(node):
            # A mask's length against past + new is no sign that it equals either.
            if {names.get(x, x) for x in a.sources} != {names.get(x, x) for x in b.sources}:
                continue
            for x, y in itertools.product(a.sources & names.keys(), b.sources & names.keys()):
                if names[x] == names[y] and groups[x] is not groups[y]:
                    groups.update(dict.fromkeys(joined := groups[x] | groups[y], joined))
    return groups


def _renamed(inputs: Mapping[str, Value], names: Mapping[Axis, str]) -> dict[str, Value]:
    return {
        port: ir.parameter(x.dtype, [names.get((port, a), s) for a, s in enumerate(x.shape)], port)
        for port, x in inputs.items()
    }


def with_separate_sizes(
    inputs: Mapping[str, Value], imported: Callable[[dict[str, Value]], Graph], given: set[str]
) -> dict[str, Value]:
    """The inputs, with "sequence_2" and so on for further groups of axes that share a name.

    The model is `imported` on trial with all those axes apart. Names that were `given` stay.
    """
    named = {
        (port, axis): size.name
        for port, x in inputs.items()
        for axis, size in enumerate(x.shape)
        if isinstance(size, dims.Symbol) and size.name
    }
    counts = Counter(named.values())
    shared = {axis: name for axis, name in named.items() if counts[name] > 1 and name not in given}
    if not shared:
        return dict(inputs)
    apart = {axis: f"{name}#{number}" for number, (axis, name) in enumerate(shared.items())}
    try:
        graph = imported(_renamed(inputs, apart))
    except (ConversionError, OperandError):
        return dict(inputs)
    groups = _groups(graph, {apart[axis]: name for axis, name in shared.items()})
    groups_by_name: dict[str, dict[str, list[Axis]]] = defaultdict(lambda: defaultdict(list))
    for axis, name in shared.items():
        groups_by_name[name][min(groups[apart[axis]])].append(axis)
    new_names: dict[Axis, str] = {}
    for name, found in groups_by_name.items():
        unused = (x for n in itertools.count(2) if (x := f"{name}_{n}") not in counts)
        for axes in list(found.values())[1:] if len(found) <= _MOST_GROUPS else ():
            new_names |= dict.fromkeys(axes, next(unused))
    return _renamed(inputs, new_names)
