"""Growing an ONNX graph node by node, while following its shapes for two sets of free sizes."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, checker, defs, helper, numpy_helper, shape_inference

MOST_ELEMENTS = 6000
MOST_AXES = 6


class Unfit(Exception):
    """A step that does not apply to its operand."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """`exact` tensors are the same bits on every engine, so they may be compared or rounded."""

    name: str
    shapes: tuple
    element: int = TensorProto.FLOAT
    exact: bool = True
    stored: TensorProto | None = None

    @property
    def rank(self):
        return len(self.shapes[0])

    def sizes(self, axis):
        return tuple(shape[axis] for shape in self.shapes)

    def size(self, axis):
        """Of an axis that is the same for both sets of free sizes."""
        require(len(set(self.sizes(axis))) == 1)
        return self.shapes[0][axis]


def require(condition):
    if not condition:
        raise Unfit


# Operators whose results are as exact as their operands.
EXACT = {
    *("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Concat", "Split", "Slice"),
    *("Gather", "GatherElements", "Pad", "Expand", "Tile", "Max", "Min", "Relu", "Neg", "Abs"),
    *("MaxPool", "ReduceMax", "ReduceMin", "DepthToSpace", "SpaceToDepth", "Where", "Identity"),
    *("Floor", "Ceil", "Round", "Sign", "Cast", "Trilu", "TopK"),
}


class Builder:
    def __init__(self, opset):
        self.opset = opset
        self.nodes, self.initializers = [], []
        self._count = 0

    def name(self):
        self._count += 1
        return f"t{self._count}"

    def constant(self, value, dtype=None):
        """Python's floats become float32, and its integers int64."""
        array = np.asarray(value, dtype)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        stored = numpy_helper.from_array(array, self.name())
        self.initializers.append(stored)
        return Tensor(stored.name, (array.shape,) * 2, stored.data_type, stored=stored)

    def _inferred(self, node, inputs, case):
        types = {x.name: helper.make_tensor_type_proto(x.element, x.shapes[case]) for x in inputs}
        data = {x.name: x.stored for x in inputs if x.stored is not None}
        schema, opsets = defs.get_schema(node.op_type, self.opset), self._opsets()
        try:
            found = shape_inference.infer_node_outputs(schema, node, types, data, opsets)
        except (shape_inference.InferenceError, checker.ValidationError):
            raise Unfit from None
        return [found[name].tensor_type for name in node.output]

    def several(self, kind, inputs, count, shapes=None, **attributes):
        """`shapes` are those of the one result, where ONNX cannot infer them."""
        inputs = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        given = [x for x in inputs if x is not None]
        names = ["" if x is None else x.name for x in inputs], [self.name() for _ in range(count)]
        node = helper.make_node(kind, *names, **attributes)
        results = []
        cases = (self._inferred(node, given, case) for case in (0, 1))
        for name, *types in zip(node.output, *cases, strict=True):
            require(shapes or all(each.HasField("shape") for each in types))
            found = shapes or [[dim.dim_value for dim in each.shape.dim] for each in types]
            require(all(min(s, default=1) > 0 and math.prod(s) <= MOST_ELEMENTS for s in found))
            require(len(found[0]) == len(found[1]) <= MOST_AXES)
            element = types[0].elem_type
            exact = element != TensorProto.FLOAT or (kind in EXACT and all(x.exact for x in given))
            results.append(Tensor(name, tuple(map(tuple, found)), element, exact))
        self.nodes.append(node)
        return results

    def __call__(self, kind, *inputs, **attributes):
        return self.several(kind, inputs, 1, **attributes)[0]

    def along(self, kind, x, axes, **attributes):
        """An operator whose axes were an attribute before they became an input."""
        since = 13 if kind in ("Squeeze", "Unsqueeze", "ReduceSum") else 18
        if self.opset < since:
            return self(kind, x, axes=axes, **attributes)
        return self(kind, x, axes, **attributes)

    def measured(self, x, axis):
        """An axis's size as a vector of one, read at run time as PyTorch's exporters read it."""
        if self.opset >= 18:
            return self("Shape", x, start=axis % x.rank, end=axis % x.rank + 1)
        return self.along("Unsqueeze", self("Gather", self("Shape", x), axis), [0])

    def reshape(self, x, parts, source=None):
        """Each part is a number, or a list of the axes of `source` (or x) that make one axis."""
        source, entries, shapes = source or x, [], ([], [])
        for part in parts:
            for shape, old in zip(shapes, source.shapes, strict=True):
                shape.append(part if isinstance(part, int) else math.prod(old[a] for a in part))
            if isinstance(part, int):
                entries.append([part])
                continue
            entry, *others = (self.measured(source, axis) for axis in part)
            for other in others:
                entry = self("Mul", entry, other)
            entries.append(entry)
        for shape, old in zip(shapes, x.shapes, strict=True):
            if -1 in shape:
                shape[shape.index(-1)] = math.prod(old) // -math.prod(shape)
            require(math.prod(shape) == math.prod(old))
        return self("Reshape", x, self("Concat", *entries, axis=0), shapes=shapes)

    def subgraph(self, body, *parameters):
        """The graph of `body`, which takes tensors like `parameters`, and its results."""
        outer, self.nodes = self.nodes, []
        try:
            inputs = [Tensor(self.name(), x.shapes, x.element, exact=False) for x in parameters]
            outputs = [self("Identity", y) for y in body(*inputs)]
            return helper.make_graph(self.nodes, self.name(), *map(ports, (inputs, outputs)))
        finally:
            self.nodes = outer

    def control(self, kind, inputs, results, **attributes):
        """A node with subgraphs, whose float results have the shapes `results`."""
        outputs = [Tensor(self.name(), shapes, exact=False) for shapes in results]
        names = ([x.name for x in side] for side in (inputs, outputs))
        self.nodes.append(helper.make_node(kind, *names, **attributes))
        return outputs

    def _opsets(self):
        return [helper.make_opsetid("", self.opset)]

    def model(self, inputs, outputs):
        graph = helper.make_graph(self.nodes, "random", inputs, ports(outputs), self.initializers)
        return helper.make_model(graph, opset_imports=self._opsets(), ir_version=10)


def ports(tensors):
    return [helper.make_tensor_value_info(x.name, x.element, [None] * x.rank) for x in tensors]
