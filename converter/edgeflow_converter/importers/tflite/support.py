"""Finding everything in a file that cannot be imported, before any of it is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.custom import DEFINITIONS, NOT_TAKEN, how_to_define
from edgeflow_converter.importers.tflite.handlers import HANDLERS
from edgeflow_converter.importers.tflite.model import ABSENT, Model, Operator, Subgraph
from edgeflow_converter.importers.tflite.schema import NEWER_FIELD, UPGRADE_ADVICE
from edgeflow_converter.importers.tflite.versions import is_known_version


def reachable(model: Model) -> Iterator[tuple[Subgraph, Operator]]:
    found = list(dict.fromkeys(signature.subgraph for signature in model.signatures))
    for subgraph in found:
        for operator in subgraph.operators:
            yield subgraph, operator
            callees = dict.fromkeys(model.subgraphs[index] for index in operator.callees)
            found.extend(callee for callee in callees if callee not in found)


def _obstacles(subgraph: Subgraph, operator: Operator) -> list[str]:
    name = operator.name
    if name not in HANDLERS and name not in DEFINITIONS:
        return [name]
    used = (subgraph.tensors[i] for i in operator.inputs + operator.outputs if i != ABSENT)
    types = {tensor.type for tensor in used if tensor.dtype is None} - {"RESOURCE", "COMPLEX64"}
    if name in ("IF", "WHILE") or name.startswith("TensorList"):
        types.discard("VARIANT")
    obstacles = [f"{name} on {type}" for type in sorted(types)]
    if definition := DEFINITIONS.get(name):
        refused = (option for option in sorted(operator.chosen) if not definition.takes(option))
        return obstacles + [f"{name} with {option}{NOT_TAKEN}" for option in refused]
    obstacles += [f"{name} with {option}" for option in HANDLERS[name].unknown_options(operator)]
    if not is_known_version(name, operator.version):
        obstacles.append(f"{name} of version {operator.version}")
    return obstacles


def _outline(subgraph: Subgraph, operator: Operator) -> str:
    inputs = ["" if i == ABSENT else subgraph.tensors[i].name for i in operator.inputs]
    options = {name: operator.options.get(name, ...) for name in sorted(operator.chosen)}
    return how_to_define(operator.name, inputs, options, len(operator.outputs))


def require_supported(model: Model) -> None:
    layers = defaultdict(list)
    outlines: list[str] = []
    for subgraph, operator in reachable(model):
        for obstacle in _obstacles(subgraph, operator):
            layers[one_line(obstacle)].append(one_line(operator.layer))
            if obstacle == operator.name and not outlines:
                outlines.append(_outline(subgraph, operator))
    if not layers:
        return
    lines = [f"{len(layers)} operator{' is' if len(layers) == 1 else 's are'} not supported"]
    for name, places in layers.items():
        count = f"{len(places):3} nodes, first" if len(places) > 1 else "  1 node,"
        lines.append(f'  {name:{max(map(len, layers))}} {count} "{places[0]}"')
    if any(name.startswith("Flex") for name in layers):
        lines.append("Flex operators need TensorFlow itself: convert without SELECT_TF_OPS.")
    elif any(name.endswith(NEWER_FIELD) for name in layers):
        lines.append(UPGRADE_ADVICE)
    else:
        first = min(layers.values())[0]
        lines += [f'Export the model without them, or cut it before "{first}".', *outlines]
    raise ConversionError("\n".join(lines))
