"""Past a stated limit the refusal is quick and clear, in a process with little memory and time."""

import copy
import io
import resource

import flatbuffers
import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Program, constant, parameter
from edgeflow_converter.serialization import model_generated as schema
from edgeflow_converter.serialization.container import IDENTIFIER, read_sections, write_sections
from support.device_models import signature, written
from support.targets import Target

MOST_BYTES = 300_000_000
MOST_SECONDS = 5


@pytest.fixture
def attempt(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    def start(model, x, status=2):
        (tmp_path / "model").write_bytes(model)
        np.save(tmp_path / "x.npy", x)
        words = ["model", "x.npy", "--runs", 0, "--threads", 1]
        return Target("native").run(
            "edgeflow-run", *words, cwd=tmp_path, status=status, preexec_fn=cap
        )

    return start


def model_of(x, *outputs):
    return written(Program({"main": signature(x, *outputs)}))


def edited(model, change):
    """With right checksums, as a faulty or hostile writer would make it."""
    graph, weights = read_sections(np.frombuffer(model, np.uint8))
    tables, builder = (
        schema.ModelT.InitFromObj(schema.Model.GetRootAs(graph)),
        flatbuffers.Builder(),
    )
    change(tables)
    builder.Finish(tables.Pack(builder), IDENTIFIER)
    write_sections(file := io.BytesIO(), bytes(builder.Output()), [weights.tobytes()])
    return file.getvalue()


def filling(rank, count=1):
    """Gives `count` tensors of the shape that is its input."""
    sizes = parameter(np.int64, [rank])
    return model_of(sizes, *(p.broadcast(constant(np.float32(i)), sizes) for i in range(count)))


def test_a_rank_of_8_is_the_limit(attempt):
    assert "[1, 1, 1, 1, 1, 1, 1, 1]" in attempt(filling(8), [1] * 8, status=0)

    def longer_input(tables):
        tables.signatures[0].inputs[0].shape = [9]

    def deeper_input(tables):
        tables.signatures[0].inputs[0].shape = [1] * 9

    assert "cannot take 9 sizes" in attempt(edited(filling(8), longer_input), [1] * 9)
    assert "a rank is not valid" in attempt(edited(filling(8), deeper_input), [1] * 8)


@pytest.mark.parametrize(
    ("sizes", "count", "message"),
    [
        ([2**34 + 1], 1, "limit of 68719476736 bytes"),
        ([2**32] * 2, 1, "limit of 68719476736 bytes"),
        ([2**16] * 8, 1, "limit of 68719476736 bytes"),
        ([2**33], 3, "limit of 68719476736 bytes"),
        ([2**28], 1, "out of memory: no room for 1073741824 bytes"),
    ],
    ids=[
        "tensor",
        "product of 2^64",
        "product of 2^128",
        "arena",
        "more than the process may have",
    ],
)
def test_too_much_memory_is_refused(attempt, sizes, count, message):
    assert message in attempt(filling(len(sizes), count), sizes)


def nested(depth, calls=1):
    """Graph i calls graph i + 1, `calls` times in a row, and the last gives its input back."""
    flag, inner = parameter(bool, []), parameter(bool, [])
    echo, result = Graph((inner,), (inner,)), flag
    for _ in range(calls):
        (result,) = p.cond(result, result, if_true=echo, if_false=echo)

    def chain(tables):
        caller, last = tables.graphs[:2]
        tables.graphs = [copy.deepcopy(caller) for _ in range(depth)] + [last]
        for index, graph in enumerate(tables.graphs):
            for node in graph.nodes or []:
                node.integers = [index + 1] * 2

    return edited(model_of(flag, result), chain)


def test_subgraphs_go_32_deep(attempt):
    def calling_itself(tables):
        tables.graphs[0].nodes[0].integers = [0, 0]

    attempt(nested(32), True, status=0)
    assert "32 deep" in attempt(nested(33), True)
    assert "32 deep" in attempt(edited(nested(1), calling_itself), True)


def test_a_small_file_cannot_ask_for_billions_of_subgraphs(attempt):
    assert "65536 in all" in attempt(nested(31, calls=2), True)


@pytest.mark.parametrize("index", [3, -4, 2**62, -(2**63)])
def test_an_index_from_data_is_checked(attempt, index):
    indices = parameter(np.int64, [1])
    model = model_of(indices, p.gather(constant(np.zeros(3, np.float32)), indices, axis=0))
    assert str(index) in attempt(model, [index])


def test_integer_division_never_traps(attempt):
    divisors, least = parameter(np.int64, [2]), constant(np.int64(-(2**63)))
    attempt(model_of(divisors, p.divide(least, divisors), p.remainder(least, divisors)), [0, -1], 0)
