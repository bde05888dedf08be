"""`plot_model`: a model's layers and their connections, drawn by Graphviz."""

from __future__ import annotations

import html
import importlib
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from edgeflow.core import nest
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.symbolic import Call, placeholders_in
from edgeflow.keras.models.model import Model
from edgeflow_converter.base.atomic import atomic_file
from edgeflow_converter.base.text_tables import one_line

if TYPE_CHECKING:
    import pydot


def _shapes(placeholders: object) -> str:
    return ", ".join(str(tuple(x.shape)) for x in placeholders_in(placeholders))


def _connections(model: Model) -> Iterator[tuple[Layer, Layer]]:
    """Those of a subclassed model are not known, so it is drawn as the list of its layers."""
    if model._network is None:
        yield from pairwise(model.layers)
        return
    for call in model._network.calls:
        yield from ((x.call.layer, call.layer) for x in call.inputs if x.call)


@dataclass(frozen=True)
class _Drawing:
    shapes: bool
    dtypes: bool
    names: bool
    activations: bool
    trainable: bool
    expand_nested: bool

    def _rows(self, layer: Layer, call: Call[Layer] | None) -> Iterator[str]:
        kind = getattr(layer, "kind", type(layer).__name__)
        yield f"{layer.name} ({kind})" if self.names else kind
        if self.activations and (activation := getattr(layer, "activation", None)):
            yield f"Activation: {getattr(activation, '__name__', type(activation).__name__)}"
        if self.shapes and call and call.inputs:
            yield f"Input shape: {_shapes(call.inputs)}"
        if self.shapes:
            yield f"Output shape: {_shapes(call.outputs) if call else layer._output_shapes or '?'}"
        if self.dtypes:
            types = [x.dtype.name for x in placeholders_in(call.outputs)] if call else ["?"]
            yield f"Output dtype: {', '.join(types)}"
        if self.trainable and layer.weights:
            yield f"Trainable: {'yes' if layer.trainable else 'no'}"

    def _label(self, layer: Layer, call: Call[Layer] | None) -> str:
        # In Graphviz's HTML, a backslash still starts an escape.
        rows = (html.escape(one_line(x)).replace("\\", "\\\\") for x in self._rows(layer, call))
        cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
        return f'<<table border="0" cellborder="1" cellspacing="0" cellpadding="5">{cells}</table>>'

    def add(self, graph: pydot.Graph, model: Model, prefix: str) -> tuple[list[str], list[str]]:
        """Draws the model in the graph. Gives the nodes at which data enters it, and leaves it."""
        import pydot

        network = model._network
        layers = network.layers if network else model.layers
        ends = nest.flatten(network.inputs) if network else []
        calls = {x.call.layer: x.call for x in ends}
        calls |= {call.layer: call for call in network.calls} if network else {}
        connections = dict.fromkeys(_connections(model))
        entries: dict[Layer, list[str]] = {}
        exits: dict[Layer, list[str]] = {}
        for place, layer in enumerate(dict.fromkeys([*layers, *(x for x, _ in connections)])):
            node = f"{prefix}_{place}"
            if self.expand_nested and isinstance(layer, Model) and layer.layers:
                box = pydot.Subgraph(
                    f"cluster_{node}", label=self._label(layer, None), style="dashed"
                )
                entries[layer], exits[layer] = self.add(box, layer, node)
                graph.add_subgraph(box)
            else:
                label = self._label(layer, calls.get(layer))
                graph.add_node(pydot.Node(node, label=label, shape="plain"))
                entries[layer] = exits[layer] = [node]
        for source, target in connections:
            for tail in exits[source]:
                for head in entries[target]:
                    graph.add_edge(pydot.Edge(tail, head))
        first = [x.call.layer for x in ends] or layers[:1]
        last = [x.call.layer for x in nest.flatten(network.outputs)] if network else layers[-1:]
        return (
            [node for layer in first for node in entries.get(layer, ())],
            [node for layer in last for node in exits[layer]],
        )


def plot_model(
    model: Model,
    to_file: str | os.PathLike[str] = "model.png",
    show_shapes: bool = False,
    show_dtype: bool = False,
    show_layer_names: bool = False,
    rankdir: str = "TB",
    expand_nested: bool = False,
    dpi: int = 200,
    show_layer_activations: bool = False,
    show_trainable: bool = False,
) -> object:
    """Writes a picture in the format of the file's suffix, and gives it to a notebook to show.

    Without Graphviz it only warns, so that the rest of a program runs, as in Keras.
    """
    import pydot

    if not model.built:
        raise ValueError(f'"{model.name}" is not built yet: call it, or give it an Input')
    if rankdir not in ("TB", "BT", "LR", "RL"):
        raise ValueError(f'rankdir is "TB", "BT", "LR" or "RL", not {rankdir!r}')
    form = os.path.splitext(to_file)[1][1:].lower() or "png"
    if form not in ("png", "jpg", "jpeg", "gif", "svg", "pdf", "dot"):
        raise ValueError(f"{to_file} must end in .png, .jpg, .gif, .svg, .pdf or .dot")
    graph = pydot.Dot(graph_type="digraph", rankdir=rankdir)
    if form not in ("svg", "pdf"):
        graph.set("dpi", dpi)
    graph.set_node_defaults(fontname="Helvetica")
    drawing = _Drawing(
        show_shapes,
        show_dtype,
        show_layer_names,
        show_layer_activations,
        show_trainable,
        expand_nested,
    )
    drawing.add(graph, model, "layer")
    try:
        picture = (
            graph.to_string() if form == "dot" else graph.create(format=form, encoding="utf-8")
        )
    except FileNotFoundError:
        warnings.warn(
            f"{to_file} was not written: plot_model needs Graphviz's program `dot`. Install it "
            "from https://graphviz.org/download/, or end the file's name in .dot",
            stacklevel=2,
        )
        return None
    with atomic_file(to_file) as file:
        file.write(picture.encode() if isinstance(picture, str) else picture)
    if "IPython" in sys.modules and form in ("png", "jpg", "jpeg", "gif"):
        return importlib.import_module("IPython.display").Image(picture)
    return None
