"""Models for the tests of other targets, of other bindings and of hardening."""

import functools
import io
import os
import tempfile
from pathlib import Path

import numpy as np

import edgeflow as ef
from edgeflow.core.native import with_ports
from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Port, Program, State, constant, parameter
from edgeflow_converter.parity.self_test import digest_of
from edgeflow_converter.primitives import TABLE
from edgeflow_converter.serialization import SelfTest, write_program
from edgeflow_runtime import Model
from support import small_models
from support.cases import Draw, generator_for
from support.replay import Job

LARGEST_PUBLISHED = 30_000_000
# Images of this side are large enough for convolutions to run as chains, in bands of lines.
LARGE_SIDE = 66
MODES = (None, "float16", "dynamic", "int8", "int4")


def written(program, self_tests=()):
    """The program as it is, with no pass run over it."""
    file = io.BytesIO()
    write_program(program, file, self_tests)
    return file.getvalue()


def signature(x, *outputs, name="x"):
    return Graph((x,), outputs, (Port(name),), tuple(Port(f"y{i}") for i in range(len(outputs))))


def sample_program():
    """runtime/tests/sample_model.h says what its signatures do."""
    x, total = parameter(np.float32, [3]), parameter(np.float32, [3])
    state, after = State("total", np.zeros(3, np.float32)), total + x
    count = Graph((x, total), (after, after), (Port("x"),), (Port("y"),), (state,))

    rows = parameter(np.float32, ["n", 64])
    matrix = (np.add.outer(np.arange(64), np.arange(64)) % 3).astype(np.float32)

    flag, inner = parameter(bool, []), parameter(bool, [])
    (spun,) = p.while_loop(flag, flag, body=Graph((inner,), (inner, inner)), carried=1)
    signatures = {
        "product": signature(rows, rows @ matrix, name="rows"),
        "spin": signature(flag, spun, name="flag"),
    }
    return Program({"count": count, **signatures}, {"note": "数 🔢"})


@functools.cache
def sample_model():
    x = np.array([1, 2, 3], np.float32)
    return written(sample_program(), [SelfTest("count", [x], digest_of([x]))])


def converted(source, **options):
    with tempfile.TemporaryDirectory() as folder:
        return ef.convert(source, Path(folder, "model.eflow"), **options).path.read_bytes()


def images_of(side, count):
    return np.random.default_rng(0).uniform(-1, 1, (count, 3, side, side)).astype(np.float32)


@functools.cache
def cnn_model(mode=None, self_test=False, side=8):
    source = small_models.cnn()
    for size in source.graph.input[0].type.tensor_type.shape.dim[2:]:
        size.dim_value = side
    calibration = images_of(side, 4) if mode == "int8" else None
    return converted(source, quantize=mode, calibration=calibration, self_test=self_test)


def learner(seed=0):
    """A frozen layer under a head that learns: the model, and its functions by signature."""
    ef.random.set_seed(seed)
    frozen = ef.keras.layers.Dense(32, activation="relu", trainable=False, name="frozen")
    model = ef.keras.Sequential(
        [ef.keras.Input((4,)), frozen, ef.keras.layers.Dense(2, name="head")]
    )
    optimizer = ef.keras.optimizers.Adam(0.05)
    loss_of = ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    points, classes = ef.TensorSpec([None, 4], ef.float32), ef.TensorSpec([None], ef.int32)

    @ef.function(input_signature=[points])
    def infer(x):
        return {"scores": model(x)}

    @ef.function(input_signature=[points, classes])
    def train(x, y):
        with ef.GradientTape() as tape:
            loss = loss_of(y, model(x, training=True))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return {"loss": loss}

    return {"infer": infer, "train": train}


def primitive_case(name, index):
    """A seeded use of a primitive, as a signature's graph and its inputs."""
    draw, primitive = Draw(name, index), TABLE[name]
    case = generator_for(primitive)(draw, primitive)
    operands, inputs = [], {}
    for place, given in enumerate(case.operands):
        x = None if given is None else np.asarray(given)
        # The first stays an input, or the converter would compute the result itself.
        if x is None or place in case.constant or (place and draw.chance(0.6)):
            operands.append(x if x is None else constant(x))
        else:
            operands.append(parameter(x.dtype, x.shape))
            inputs[operands[-1]] = x
    results = primitive(*operands, **case.attributes)
    graph = Graph(tuple(inputs), tuple(results) if primitive.multiple else (results,))
    return with_ports(graph), list(inputs.values())


def primitive_job(name, cases):
    drawn = {f"case {index}": primitive_case(name, index) for index in range(cases)}
    model = compile_program(Program({case: graph for case, (graph, _) in drawn.items()}))
    return Job(name, model, [(case, arrays) for case, (_, arrays) in drawn.items()])


@functools.cache
def small_jobs(cases=16):
    """Cases of every primitive, and a network in every mode of quantization."""
    jobs = [primitive_job(name, cases) for name in sorted(TABLE)]
    for mode, side in [(None, LARGE_SIDE), ("int8", LARGE_SIDE), *((mode, 8) for mode in MODES)]:
        runs = [("main", [images_of(side, count)]) for count in (1, 3)]
        jobs.append(Job(f"cnn {mode} {side}", cnn_model(mode, side=side), runs))
    return jobs


def published_models():
    """The small ones in EDGEFLOW_MODELS: a folder for each, with model.* and inputs.npz."""
    folder = os.environ.get("EDGEFLOW_MODELS")
    found = sorted(Path(folder).expanduser().glob("*/model.*")) if folder else []
    sources = [path for path in found if path.suffix in (".onnx", ".tflite")]

    def size(source):
        """Its weights may be in a file beside it."""
        return sum(path.stat().st_size for path in source.parent.glob(f"{source.name}*"))

    return [source for source in sources if size(source) < LARGEST_PUBLISHED]


def published_job(source):
    model = converted(source)
    name, entry = next(iter(Model(model).signatures.items()))
    with np.load(source.with_name("inputs.npz")) as inputs:
        return Job(source.parent.name, model, [(name, [inputs[x.name] for x in entry.inputs])])
