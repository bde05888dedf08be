"""Values and the nodes that make them. Both are immutable, but for a value's label."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import dims
from edgeflow_converter.ir.facts import PLAIN, Axes, PreferredLayout
from edgeflow_converter.ir.operand import Operand
from edgeflow_converter.ir.primitive import Primitive, as_array
from edgeflow_converter.ir.signature import Role
from edgeflow_converter.ir.types import (
    DTYPES,
    Array,
    DType,
    TensorType,
    contents_of,
    tracks_contents,
)

if TYPE_CHECKING:
    from edgeflow_converter.ir.graph import Graph

# Larger constants wait for the folding pass, which weighs the size of the file.
_MOST_ELEMENTS_FOLDED_AT_ONCE = 256
_serials = itertools.count()
_layer: ContextVar[str] = ContextVar("layer", default="")


@contextmanager
def layer(name: str) -> Iterator[None]:
    """Nodes made in this block record that they came from the source layer `name`."""
    token = _layer.set(name)
    try:
        yield
    finally:
        _layer.reset(token)


def current_layer() -> str:
    return _layer.get()


def next_serial() -> int:
    """Values are numbered as they are made, so their order is a valid order of execution."""
    return next(_serials)


@dataclass(frozen=True)
class Label:
    """Says that the source's tensor `name` is transpose((value - zero_point) * scale, axes).

    `scale` is empty for 1, else has one entry, or one for each index of the value's last axis.
    """

    name: str
    axes: tuple[int, ...] | None = None
    scale: tuple[float, ...] = ()
    zero_point: int = 0


class Operands:
    """A node's inputs, or others in their places, by the names that its primitive gives them."""

    __slots__ = ("_inputs", "_primitive")

    # These may be left out. They are listed for the type checker alone.
    bias: Value | None
    gain: Value | None
    mask: Value | None
    residual: Value | None
    zero_points: Value | None
    # These stand for any number of inputs.
    parts: tuple[Value, ...]
    operands: tuple[Value, ...]

    def __init__(self, primitive: Primitive, inputs: Sequence[object]) -> None:
        self._primitive, self._inputs = primitive, inputs

    def __getattr__(self, name: str) -> Value:
        return self._inputs[self._place(name)]  # type: ignore[return-value]

    def replaced(self, **changes: object) -> list[object]:
        """All of the node's inputs in order, with the named ones exchanged."""
        inputs = list(self._inputs)
        for name, operand in changes.items():
            inputs[self._place(name)] = operand  # type: ignore[index]
        return inputs

    def _place(self, name: str) -> int | slice:
        primitive = self._primitive
        if name not in primitive.operands:
            known = ", ".join(primitive.operands)
            raise AttributeError(f"{primitive} has no operand {name}; it has {known}")
        return primitive.operands[name].place


class Node:
    """One application of a primitive. An operand that is left out is None."""

    __slots__ = ("attributes", "inputs", "layer", "outputs", "primitive")

    def __init__(
        self,
        primitive: Primitive,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, Any],
        *,
        like: Node | None = None,
    ) -> None:
        """With `like`, the layer and all that is known of the results are taken from that node."""
        self.primitive = primitive
        # Any rather than Value | None, so that patterns can unpack the operands that must be there.
        self.inputs: tuple[Any, ...] = tuple(inputs)
        self.attributes = dict(attributes)
        self.layer: str = like.layer if like else current_layer()
        self.outputs: tuple[Value, ...]
        if like:
            self.outputs = tuple(
                Value(y.type, node=self, contents=y.known_contents) for y in like.outputs
            )
        else:
            self.outputs = tuple(Value(t, node=self) for t in primitive.infer(inputs, attributes))

    def copy(self, inputs: Sequence[Value | None], **subgraphs: Graph) -> Node:
        """The node on inputs of the same types, which saves deriving its results' types again."""
        return Node(self.primitive, inputs, self.attributes | subgraphs, like=self)

    @property
    def operands(self) -> Operands:
        """The inputs by name, as in `node.operands.residual`."""
        return Operands(self.primitive, self.inputs)

    def named(self, inputs: Sequence[object]) -> Operands:
        """Other inputs for this node by name, such as those that it has in a rebuilt graph."""
        return Operands(self.primitive, inputs)

    @property
    def first_input(self) -> Value:
        """The operand whose type picks the kernel, whatever the primitive calls it."""
        first: Value = self.inputs[0]
        return first

    @property
    def other_inputs(self) -> tuple[Value, ...]:
        """All but the first, for a primitive whose operands cannot be left out."""
        return self.inputs[1:]

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def data_places(self) -> list[int]:
        """Which inputs hold the elements that it works on, rather than sizes or indices."""
        return [
            place
            for place, x in enumerate(self.inputs)
            if x is not None and self.role_of(place) is Role.DATA
        ]

    @property
    def data_inputs(self) -> tuple[Value, ...]:
        return tuple(self.inputs[place] for place in self.data_places)

    def role_of(self, place: int) -> Role:
        fixed = self.primitive.fixed_operands
        return fixed[place].role if place < len(fixed) else Role.DATA

    def attributes_named(self, *names: str) -> dict[str, Any]:
        """Some of the attributes, to pass on to another primitive."""
        return {name: self.attributes[name] for name in names}

    def axis_map(self) -> list[Axes]:
        """For each input, the axis of the results that each of its axes runs along, or None."""
        found: list[Axes] = [() if x is None else (None,) * x.ndim for x in self.inputs]
        for key, axes in self.primitive.axes(self).items():
            found[self.primitive.place_of(key) if isinstance(key, str) else key] = axes
        return found

    def preferred_layout(self, place: int) -> PreferredLayout:
        """The layout in which the node would like the file to store this constant input."""
        for name, choose in self.primitive.layouts.items():
            if self.primitive.place_of(name) == place:
                return choose(self)
        return PLAIN

    def __repr__(self) -> str:
        arguments = [*map(repr, self.inputs), *(f"{k}={v}" for k, v in self.attributes.items())]
        return f"{', '.join(map(repr, self.outputs))} = {self.primitive}({', '.join(arguments)})"


class Value(Operand):
    """A tensor in a graph: a constant (`array`), a node's result (`node`), or else a parameter."""

    __slots__ = ("_contents", "array", "label", "node", "serial", "type")

    def __init__(
        self,
        type: TensorType,
        *,
        node: Node | None = None,
        array: Array | None = None,
        contents: Array | None = None,
        label: Label | None = None,
    ) -> None:
        self.type = type
        self.node = node
        self.array = array
        self.label = label
        self.serial = next_serial()
        self._contents = contents if array is None else contents_of(array)

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> dims.Shape:
        return self.type.shape

    @property
    def known_contents(self) -> Array | None:
        """The elements as dimensions, if they have been worked out, as those of a shape are."""
        return self._contents

    @property
    def contents(self) -> Array | None:
        """As `known_contents`, but a small integer tensor gets new symbols for unknown elements."""
        if self._contents is None and tracks_contents(self.dtype, self.shape):
            self._contents = np.empty(dims.static(self.shape) or (), object)
            for place in np.ndindex(self._contents.shape):
                self._contents[place] = dims.unknown(signed=True)
        return self._contents

    def stand_in(self) -> Value:
        """A new parameter with this value's type and contents."""
        return Value(self.type, contents=self.contents)

    def made_by(self, *primitives: Primitive) -> Node | None:
        return self.node if self.node and self.node.primitive in primitives else None

    def __repr__(self) -> str:
        if self.array is not None and self.array.size <= 8:
            return f"{self.dtype.name}({self.array.tolist()})"
        return f"%{self.serial}:{self.type}"

    def __bool__(self) -> bool:
        raise TypeError("a graph value has no truth value; compare it with `is None`")

    @classmethod
    def bind(
        cls, primitive: Primitive, operands: Sequence[Any], attributes: Mapping[str, Any]
    ) -> tuple[Value, ...]:
        node = Node(primitive, [None if x is None else constant(x) for x in operands], attributes)
        if _folds_at_once(node):
            arrays = [None if x is None else x.array for x in node.inputs]
            return tuple(map(constant, primitive.evaluate(arrays, attributes)))
        if primitive.symbolic and tracks_contents(node.output.dtype, node.output.shape):
            return (_with_contents(node, primitive.symbolic),)
        return node.outputs

    @classmethod
    def trace(
        cls, function: Callable[..., Sequence[Any]], parameters: Sequence[Any]
    ) -> tuple[Graph, list[Any]]:
        from edgeflow_converter.ir.rewrite import trace_closure

        return trace_closure(function, parameters)


Primitive.default_binder = Value


def _folds_at_once(node: Node) -> bool:
    given = [x for x in node.inputs if x is not None]
    return (
        node.primitive.foldable
        and all(x.array is not None for x in given)
        and all(dims.element_count(y.shape) <= _MOST_ELEMENTS_FOLDED_AT_ONCE for y in node.outputs)
    )


def _overflows(size: dims.Dim, dtype: DType) -> bool:
    """Python's integers grow where the runtime's wrap."""
    limit = 1 << (8 * dtype.itemsize - 1)
    return not isinstance(size, dims.Symbol) and not -limit <= size < limit


def _with_contents(node: Node, symbolic: Callable[..., Any]) -> Value:
    """The node's result, knowing its elements as dimensions; a constant if they are all fixed."""
    result = node.output
    known = symbolic(*node.inputs, **node.attributes)
    if known is None:
        return result
    known = np.asarray(known, object).reshape(dims.static(result.shape) or ())
    if result.dtype.kind == "i" and any(_overflows(x, result.dtype) for x in known.flat):
        return result
    if dims.is_static(known.flat):
        return constant(known.astype(np.int64).astype(result.dtype))
    result._contents = known
    return result


def unfolded_node(
    primitive: Primitive, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> Node:
    """A node that stays a node where `Value.bind` would give a constant. Its contents are known."""
    node = Node(primitive, inputs, attributes)
    if primitive.symbolic and node.output.contents is not None:
        (derived,) = Value.bind(primitive, inputs, attributes)
        node.output._contents = derived.contents
    return node


def constant(value: object, dtype: DTypeLike | None = None) -> Value:
    """A constant of an array or of Python numbers, which is not copied. A Value passes through."""
    if isinstance(value, Value):
        return value
    array = as_array(value) if dtype is None else np.asarray(value, dtype)
    if array.dtype not in DTYPES:
        raise OperandError(f"tensors of type {array.dtype} are not supported")
    return Value(TensorType(array.dtype, array.shape), array=array)


def parameter(dtype: DTypeLike, shape: Sequence[dims.Dim | str | None], name: str = "") -> Value:
    """A graph's input. In `shape`, a string is a named free size and None an unnamed one."""
    sizes = tuple(
        dims.unknown() if d is None else dims.symbol(d) if isinstance(d, str) else d
        for d in (int(d) if isinstance(d, np.integer) else d for d in shape)
    )
    return Value(TensorType(np.dtype(dtype), sizes), label=Label(name) if name else None)
