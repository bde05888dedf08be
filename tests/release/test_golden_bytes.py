"""A stored model gives the very bytes that its release gave. golden/record_bytes.py wrote them."""

import json
from pathlib import Path

import numpy as np
import pytest

from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Interpreter
from support.digests import digests
from support.instruction_sets import INSTRUCTION_SETS, interpreter_on

GOLDEN = Path(__file__).parent / "golden"
MODELS = sorted(GOLDEN.glob("*-bytes/*.eflow"))
assert MODELS


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_model_gives_its_recorded_bytes(path, instruction_set, threads):
    recorded = json.loads((path.parent / "digests.json").read_text())[path.stem]
    stored = np.load(path.parent / "inputs.npz")
    assert digests(interpreter_on(instruction_set, path, threads), stored) == recorded


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("*-bytes/*.state")), ids=lambda path: path.stem)
def test_a_saved_cache_is_the_start_of_what_its_prompt_gives(path):
    restored, prompted = (Interpreter(path.with_suffix(".eflow")) for _ in range(2))
    restored.restore_state(path.read_bytes())
    digests(prompted, {})
    assert restored.cache_length == 5
    for name, cache in restored.get_state().items():
        assert cache.tobytes() == prompted.get_state()[name][:, :, :5].tobytes()


def test_the_recorded_models_hold_every_op_of_the_first_release():
    released = set(Interpreter(GOLDEN / "0.1/primitives.eflow").signatures)
    graphs = [g for path in MODELS for g in read_program(path).signatures.values()]
    assert released - {node.primitive.name for graph in graphs for node in graph.nodes} == set()
