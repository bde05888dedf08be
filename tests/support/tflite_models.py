"""Building small TFLite files, and running them on LiteRT and on our import of them."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

import edgeflow_runtime
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.tflite import import_tflite

WITHOUT_FIRST_VERSION = (
    "BROADCAST_TO",
    "Landmarks2TransformMatrix",
    "TransformLandmarks",
    "TransformTensorBilinear",
)


@dataclass
class Tensor:
    """An input with its sample, a constant, a variable or, with no array, a result."""

    role: str
    array: np.ndarray | None
    type: str
    shape: tuple = ()
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    free: tuple = ()
    name: str = ""
    fields: dict = field(default_factory=dict)


def _with_array(role, value, **details):
    array = np.asarray(value)
    if not isinstance(value, np.ndarray | np.generic) and array.dtype.kind in "fi":
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
    return Tensor(role, array, **{"type": array.dtype.name, "shape": array.shape} | details)


def given(value, **details):
    return _with_array("input", value, **details)


def stored(value, **details):
    return _with_array("constant", value, **details)


def variable(*shape, dtype=np.float32, **details):
    return _with_array("variable", np.zeros(shape, dtype), **details)


def result(type="float32", **details):
    return Tensor("result", None, type, **details)


def noise(*shape, dtype=np.float32):
    """Seeded by the shape, so that a test's data does not depend on which others ran."""
    generator = np.random.default_rng([len(shape), *shape])
    if np.dtype(dtype).kind == "f":
        return generator.normal(size=shape).astype(dtype)
    limits = np.iinfo(dtype)
    return generator.integers(limits.min + (limits.min < 0), limits.max, shape, dtype)


def filled(table, **fields):
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


def options(kind, **fields):
    return filled(getattr(schema, f"{kind}OptionsT")(), **fields)


class Subgraph:
    def __init__(self, model):
        self.model, self.index, self.samples = model, len(model.table.subgraphs), []
        self.table = filled(schema.SubGraphT(), tensors=[], inputs=[], outputs=[], operators=[])
        model.table.subgraphs.append(self.table)

    def add(self, tensor):
        """A tensor's index. Plain arrays and lists are constants, and an int is an index."""
        if tensor is None or type(tensor) is int:
            return -1 if tensor is None else tensor
        tensor = tensor if isinstance(tensor, Tensor) else stored(tensor)
        index = len(self.table.tensors)
        table = filled(
            schema.TensorT(),
            name=tensor.name or f"t{self.index}_{index}",
            type=getattr(schema.TensorType, tensor.type.upper()),
            shape=list(tensor.shape),
            isVariable=tensor.role == "variable",
            **tensor.fields,
        )
        if tensor.free:
            table.shapeSignature = [
                -1 if a in tensor.free else n for a, n in enumerate(tensor.shape)
            ]
        if tensor.scale is not None:
            scale = np.atleast_1d(tensor.scale).astype(np.float32)
            zero = np.broadcast_to(tensor.zero_point, scale.shape).astype(np.int64)
            table.quantization = filled(
                schema.QuantizationParametersT(),
                scale=scale,
                zeroPoint=zero,
                quantizedDimension=tensor.axis,
            )
        if tensor.role == "constant":
            table.buffer = len(self.model.table.buffers)
            data = np.frombuffer(tensor.array.tobytes(), np.uint8)
            self.model.table.buffers.append(filled(schema.BufferT(), data=data))
        if tensor.role == "input":
            self.table.inputs.append(index)
            self.samples.append(tensor.array)
        self.table.tensors.append(table)
        return index

    def apply(self, name, operands, settings=None, results=None):
        """Adds an operator, and gives its results' indices: by default, of one float tensor."""
        builtin = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code = filled(
            schema.OperatorCodeT(), builtinCode=builtin, deprecatedBuiltinCode=min(builtin, 127)
        )
        code.version = 2 if name in WITHOUT_FIRST_VERSION else 1
        operator = filled(
            schema.OperatorT(),
            opcodeIndex=len(self.model.table.operatorCodes),
            inputs=[self.add(x) for x in operands],
            outputs=[self.add(y) for y in ([result()] if results is None else results)],
        )
        if builtin == schema.BuiltinOperator.CUSTOM:
            code.customCode = name
            packed = flexbuffers.Dumps(settings) if isinstance(settings, dict) else settings
            operator.customOptions = list(packed or b"")
        elif kind := settings and type(settings).__name__[:-1]:
            union = "" if hasattr(schema.BuiltinOptions, kind) else "2"
            number = getattr(getattr(schema, f"BuiltinOptions{union}"), kind)
            filled(
                operator,
                **{f"builtinOptions{union}": settings, f"builtinOptions{union}Type": number},
            )
        self.model.table.operatorCodes.append(code)
        self.table.operators.append(operator)
        return operator.outputs

    def returns(self, *indices):
        self.table.outputs = list(indices)
        return self.index


class Model:
    def __init__(self):
        self.table = filled(
            schema.ModelT(), version=3, subgraphs=[], operatorCodes=[], buffers=[schema.BufferT()]
        )
        self.main = Subgraph(self)

    def __bytes__(self):
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.table.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def one_operator(name, operands, settings=None, results=None):
    model = Model()
    model.main.returns(*model.main.apply(name, operands, settings, results))
    return model


def on_litert(content, samples, *, runs=1, delegates=False):
    """The outputs of each of `runs` runs, one after another."""
    resolver = (
        OpResolverType.AUTO if delegates else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    engine = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    for detail, x in zip(engine.get_input_details(), samples, strict=True):
        if tuple(detail["shape"]) != x.shape:
            engine.resize_tensor_input(detail["index"], x.shape)
    engine.allocate_tensors()
    outputs = []
    for _ in range(runs):
        for detail, x in zip(engine.get_input_details(), samples, strict=True):
            engine.set_tensor(detail["index"], x)
        engine.invoke()
        outputs += [engine.get_tensor(d["index"]) for d in engine.get_output_details()]
    return outputs


def on_edgeflow(content, samples, *, runs=1):
    engine = edgeflow_runtime.Interpreter(compile_program(import_tflite(content)), threads=1)
    feeds = dict(zip((spec.name for spec in engine.inputs), samples, strict=True))
    return [y for _ in range(runs) for y in engine.run(feeds).values()]


def assert_close(actual, expected, tolerance):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        relative = 1e-5 if theirs.dtype.kind == "f" else 0
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), relative, tolerance)


def assert_matches_litert(model, samples=None, *, tolerance=1e-5, runs=1, delegates=False):
    """For a `Model` on its own samples, or for a file's bytes."""
    content, samples = bytes(model), model.main.samples if samples is None else samples
    expected = on_litert(content, samples, runs=runs, delegates=delegates)
    assert_close(on_edgeflow(content, samples, runs=runs), expected, tolerance)


def check(name, operands, settings=None, results=None, **how):
    assert_matches_litert(one_operator(name, operands, settings, results), **how)
