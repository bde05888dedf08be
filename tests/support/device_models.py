"""Models for the tests of other targets, of other bindings and of hardening."""

import functools
import io
import os
import tempfile
from pathlib import Path

import numpy as np

from edgeflow import convert
from edgeflow.core.native import with_ports
from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Port, Program, State, constant, parameter
from edgeflow_converter.primitives import TABLE
from edgeflow_converter.self_test import digest_of
from edgeflow_converter.serialization import SelfTest, write_program
from edgeflow_runtime import Model
from support import small_models
from support.cases import Draw, generator_for
from support.replay import Job

LARGEST_PUBLISHED = 30_000_000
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
        return convert(source, Path(folder, "model.eflow"), **options).path.read_bytes()


@functools.cache
def cnn_model(mode=None, self_test=False):
    calibration = small_models.images(16) if mode == "int8" else None
    source = small_models.cnn()
    return converted(source, quantize=mode, calibration=calibration, self_test=self_test)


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


@functools.cache
def small_jobs(cases=16):
    """Cases of every primitive, and a network in every mode of quantization."""
    jobs = []
    for name in sorted(TABLE):
        drawn = {f"case {index}": primitive_case(name, index) for index in range(cases)}
        model = compile_program(Program({case: graph for case, (graph, _) in drawn.items()}))
        jobs.append(Job(name, model, [(case, arrays) for case, (_, arrays) in drawn.items()]))
    runs = [("main", [small_models.images(count)]) for count in (1, 7)]
    return jobs + [Job(f"cnn {mode}", cnn_model(mode), runs) for mode in MODES]


def published_models():
    """The small ones in EDGEFLOW_MODELS: a folder for each, with model.* and inputs.npz."""
    folder = os.environ.get("EDGEFLOW_MODELS")
    found = sorted(Path(folder).expanduser().glob("*/model.*")) if folder else []
    sources = [path for path in found if path.suffix in (".onnx", ".tflite")]
    return [path for path in sources if path.stat().st_size < LARGEST_PUBLISHED]


def published_job(source):
    model = converted(source)
    name, entry = next(iter(Model(model).signatures.items()))
    with np.load(source.with_name("inputs.npz")) as inputs:
        return Job(source.parent.name, model, [(name, [inputs[x.name] for x in entry.inputs])])
