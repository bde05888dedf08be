"""A model's inputs as graph values: their types, their sizes and their defaults."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from onnx import ModelProto, TensorShapeProto, ValueInfoProto

from edgeflow_converter import ir
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.tensors import TensorReader, plain_dtype
from edgeflow_converter.ir import Array, Graph, Port, Program, Value
from edgeflow_converter.ir.ports import InputShapes, pin_shapes

# Exporters give these to unrelated axes, whereas axes that share a real name must be equal.
_ANONYMOUS = re.compile(r"[\W\d_]*|none|unk(nown)?|dyn(amic)?|any", re.IGNORECASE)
# Before this version of the format, every weight had to be listed as an input.
_FIRST_VERSION_WITH_DEFAULTS = 4
_MOST_ELEMENTS_OF_A_SETTING = 16


def port_dtype(port: ValueInfoProto, role: str) -> ir.DType:
    if not port.type.HasField("tensor_type"):
        raise ConversionError(f'the {role} "{port.name}" is not a tensor')
    try:
        return plain_dtype(port.type.tensor_type.elem_type)
    except ConversionError as error:
        raise ConversionError(f'the {role} "{port.name}": {error}') from None


def _size(dim: TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if _ANONYMOUS.fullmatch(dim.dim_param) else dim.dim_param


def _declared_sizes(port: ValueInfoProto, shapes: InputShapes) -> list[int | str | None]:
    if port.type.tensor_type.HasField("shape"):
        return [_size(dim) for dim in port.type.tensor_type.shape.dim]
    if port.name not in shapes:
        raise ConversionError(
            f'the input "{port.name}" has no rank. Give its shape with input_shapes or --shape'
        )
    return [None] * len(shapes[port.name])


def _pinned(inputs: Mapping[str, Value], shapes: InputShapes) -> dict[str, Value]:
    bare = Graph(tuple(inputs.values()), (), tuple(map(Port, inputs)))
    (pinned,) = pin_shapes(Program({"": bare}), shapes).signatures.values()
    return dict(zip(inputs, pinned.inputs, strict=True))


def required_inputs(ports: Sequence[ValueInfoProto], shapes: InputShapes) -> dict[str, Value]:
    """Where `shapes` gives axes of one name different sizes, each has the size that it is given."""
    inputs: dict[str, Value] = {}
    first_given: dict[str, int | str] = {}
    for port in ports:
        dtype, sizes = port_dtype(port, "input"), _declared_sizes(port, shapes)
        for axis, (name, given) in enumerate(zip(sizes, shapes.get(port.name, ()), strict=False)):
            pins_a_name = isinstance(name, str) and given is not None and given != -1
            if pins_a_name and first_given.setdefault(name, given) != given:  # type: ignore[arg-type]
                sizes[axis] = None
        inputs[port.name] = ir.parameter(dtype, sizes, port.name)
    return _pinned(inputs, shapes)


def optional_input(port: ValueInfoProto, default: Array, shapes: InputShapes) -> Value:
    """Its free sizes have no names, since the default's need not equal those of other inputs."""
    declared = _declared_sizes(port, {port.name: default.shape})
    sizes = [size if isinstance(size, int) else None for size in declared]
    inputs = {port.name: ir.parameter(port_dtype(port, "input"), sizes, port.name)}
    given = {name: shape for name, shape in shapes.items() if name == port.name}
    x = _pinned(inputs, given)[port.name]
    fits = x.ndim == default.ndim and all(map(ir.dims.may_equal, x.shape, default.shape))
    if not fits or x.dtype != default.dtype:
        raise ConversionError(
            f'the input "{port.name}" is {x.type}, but its default is {ir.constant(default).type}'
        )
    return x


def _looks_trained(array: Array) -> bool:
    """A matrix of many values, unlike a threshold, a mask of ones or a state of zeros."""
    is_matrix = array.ndim > 1 and array.size > _MOST_ELEMENTS_OF_A_SETTING
    return is_matrix and bool((array != array.flat[0]).any())


def input_defaults(
    model: ModelProto, tensors: TensorReader, shapes: InputShapes
) -> dict[str, Array]:
    """The inputs with an initializer that a caller may feed. Any that `shapes` names is one.

    Some exporters list every weight as an input. Those stay constants, which can be fused, packed
    and quantized. One trained matrix in the list shows that it is of that kind.
    """
    listed = {port.name for port in model.graph.input}
    stored = {each.name: each for each in model.graph.initializer if each.name in listed}
    lists_weights = model.ir_version < _FIRST_VERSION_WITH_DEFAULTS or any(
        _looks_trained(tensors.dense(each)) for each in stored.values()
    )
    return {
        name: tensors.dense(each)
        for name, each in stored.items()
        if name in shapes or not lists_weights
    }
