"""Collecting ONNX nodes and initializers under names that are unique in the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, NodeProto, ValueInfoProto, helper

from edgeflow_converter.analysis.onnx_dependencies import needed_nodes
from edgeflow_converter.ir import Array, DType, Shape, Symbol

_LARGEST_COMPARED = 256  # bytes


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor of the ONNX graph. It is `source` transposed by `axes` where those are set."""

    name: str
    dtype: DType
    array: Array | None = None
    source: Tensor | None = None
    axes: tuple[int, ...] = ()


# An input of a node: None leaves it out, and numbers become an initializer.
Input: TypeAlias = Tensor | Array | np.generic | float | Sequence[int] | None
# None leaves an attribute out.
Attribute: TypeAlias = float | str | Sequence[int] | GraphProto | None


def type_code(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def value_info(name: str, dtype: DType, shape: Shape) -> ValueInfoProto:
    sizes = [size.name if isinstance(size, Symbol) else size for size in shape]
    return helper.make_tensor_value_info(name, type_code(dtype), sizes)


@dataclass
class Namespace:
    """What a graph shares with its subgraphs."""

    taken: set[str] = field(default_factory=set)
    initializers: dict[str, Array] = field(default_factory=dict)
    _uses: Counter[str] = field(default_factory=Counter)
    _constants: dict[object, Tensor] = field(default_factory=dict)

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self.taken.add(name)
        return name

    def constant(self, array: Array, stem: str) -> Tensor:
        """One initializer for equal small arrays, and for equal views of the same weights."""
        small = array.nbytes <= _LARGEST_COMPARED
        contents = array.tobytes() if small else (array.ctypes.data, array.strides)
        key = array.dtype, array.shape, contents
        if key not in self._constants:
            self._constants[key] = Tensor(self.fresh(stem), array.dtype, array)
            self.initializers[self._constants[key].name] = array
        return self._constants[key]


class Writer:
    """Collects one graph's nodes."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.layer = ""
        self._nodes: list[NodeProto] = []

    def constant(
        self, value: ArrayLike, dtype: DTypeLike | None = None, name: str = "constant"
    ) -> Tensor:
        return self.namespace.constant(np.asarray(value, dtype), name)

    def several(
        self,
        kind: str,
        inputs: Sequence[Input],
        dtypes: Sequence[DTypeLike],
        **attributes: Attribute,
    ) -> list[Tensor]:
        name = self.namespace.fresh(f"{self.layer}/{kind}" if self.layer else kind)
        tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        while tensors[-1] is None:
            tensors.pop()
        results = [Tensor(self.namespace.fresh(f"{name}:0"), np.dtype(dtype)) for dtype in dtypes]
        taken, given = ["" if x is None else x.name for x in tensors], [y.name for y in results]
        node = helper.make_node(kind, taken, given, name=name)
        node.attribute.extend(
            helper.make_attribute(key, value)
            for key, value in sorted(attributes.items())
            if value is not None
        )
        self._nodes.append(node)
        return results

    def __call__(
        self,
        kind: str,
        first: Input,
        *others: Input,
        dtype: DTypeLike | None = None,
        **attributes: Attribute,
    ) -> Tensor:
        """A node of one result, whose type is by default that of its first input."""
        if dtype is None:
            dtype = first.dtype if isinstance(first, Tensor) else np.asarray(first).dtype
        (result,) = self.several(kind, [first, *others], [dtype], **attributes)
        return result

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self("Cast", x, dtype=dtype, to=type_code(dtype))

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """Weights are stored as they are used, and two transposes become one or none."""
        if x.source:
            x, axes = x.source, [x.axes[axis] for axis in axes]
        if list(axes) == sorted(axes):
            return x
        if x.array is not None:
            return self.constant(x.array.transpose(axes), name=x.name)
        name = self("Transpose", x, perm=list(axes)).name
        return Tensor(name, x.dtype, source=x, axes=tuple(axes))

    def graph(
        self,
        inputs: Sequence[ValueInfoProto],
        outputs: Sequence[ValueInfoProto],
        results: Sequence[Tensor],
    ) -> GraphProto:
        """The graph that gives `results` under the names of `outputs`."""
        for output, result in zip(outputs, results, strict=True):
            if output.name != result.name:
                self._nodes.append(helper.make_node("Identity", [result.name], [output.name]))
        nodes = needed_nodes(self._nodes, [output.name for output in outputs])
        return helper.make_graph(nodes, self.namespace.fresh("graph"), inputs, outputs)
