"""Decoders from optimum and onnxruntime-genai, with their caches as state.

decoders/make.py wrote them. The peer is ONNX Runtime, which is fed its own presents.
"""

import functools
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from edgeflow_converter.analysis.caches import caches_of
from edgeflow_converter.conversion import convert
from edgeflow_converter.parity import verify
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import InputError, Interpreter

FOLDER = Path(__file__).parent / "decoders"
NAMES = sorted(path.stem for path in FOLDER.glob("*.onnx"))
OPTIMUM = [name for name in NAMES if name.startswith("optimum")]
STATE = {"past_key_values.*": "present.*"}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoders")
    return functools.cache(
        lambda name: convert(FOLDER / f"{name}.onnx", folder / f"{name}.eflow", state=STATE).path
    )


class Pair:
    """The converted model and its source, which are run side by side."""

    def __init__(self, path, batch=1, room=0, source=None, capacity=None):
        self.model = Interpreter(path, 2, cache_capacity=capacity)
        self.peer = onnxruntime.InferenceSession(source or FOLDER / f"{path.stem}.onnx")
        self.past = {
            name: np.zeros((batch, x.shape[1], room, x.shape[3]), x.dtype)
            for name, x in self.model.get_state().items()
        }
        self.model.set_state(self.past)
        self.tolerance = 2e-2 if "float16" in path.stem else 1e-4
        self.random = np.random.default_rng(0)

    def feeds(self, mask, count):
        mask = np.array(mask, np.int64)
        feeds = {
            "input_ids": self.random.integers(32, size=(len(mask), count)),
            "attention_mask": mask,
            "position_ids": np.maximum(mask.cumsum(1) - 1, 0)[:, -count:],
        }
        return {spec.name: feeds[spec.name] for spec in self.model.inputs}

    def assert_agrees(self, mask, count):
        feeds, names = self.feeds(mask, count), [y.name for y in self.peer.get_outputs()]
        expected = dict(zip(names, self.peer.run(None, feeds | self.past), strict=True))
        self.past = {
            name: expected[name.replace("past_key_values", "present")] for name in self.past
        }
        actual = self.model.run(feeds) | self.model.get_state()
        for name, wanted in {"logits": expected["logits"], **self.past}.items():
            np.testing.assert_allclose(
                actual[name], wanted, self.tolerance, self.tolerance, err_msg=name, strict=True
            )

    def assert_agrees_on(self, prompt_mask, steps):
        """A prompt, and then a token at a time."""
        self.assert_agrees(prompt_mask, len(prompt_mask[0]))
        for step in range(1, steps + 1):
            self.assert_agrees(np.pad(prompt_mask, [(0, 0), (0, step)], constant_values=1), 1)


@pytest.mark.parametrize("name", NAMES)
def test_every_state_grows_in_place(converted, name):
    assert len(caches_of(read_program(converted(name)))) == 4


@pytest.mark.parametrize("name", NAMES)
def test_a_conversation_agrees_with_the_source(converted, name):
    pair = Pair(converted(name))
    pair.assert_agrees_on([[1] * 62], 4)
    pair.assert_agrees([[1] * 71], 5)
    assert pair.model.cache_length == 71
    pair.model.truncate_cache(30)
    pair.past = {name: x[:, :, :30].copy() for name, x in pair.past.items()}
    pair.assert_agrees([[1] * 31], 1)


@pytest.mark.parametrize("capacity", [None, 80])
@pytest.mark.parametrize("name", NAMES)
def test_a_batch_that_is_padded_on_the_right(converted, name, capacity):
    pair = Pair(converted(name), batch=2, capacity=capacity)
    pair.assert_agrees_on([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]], 3)


@pytest.mark.parametrize("name", OPTIMUM)
def test_a_mask_with_padding_on_the_left_and_with_holes(converted, name):
    Pair(converted(name), batch=2).assert_agrees_on([[0, 0, 1, 1, 1], [1, 0, 1, 0, 1]], 2)


@pytest.mark.parametrize("bound", [False, True])
def test_a_cache_with_spare_room_keeps_its_size(converted, bound):
    pair = Pair(converted("genai_llama"), room=9)
    arrays = pair.model.get_state() if bound else {}
    for name, array in arrays.items():
        pair.model.bind_state(name, array)
    pair.assert_agrees_on([[1] * 4], 3)
    for name, array in arrays.items():
        np.testing.assert_allclose(array, pair.past[name], atol=1e-4)


def test_a_shorter_mask_starts_a_new_conversation(converted):
    pair = Pair(converted("genai_llama"))
    pair.assert_agrees_on([[1] * 6], 1)
    pair.assert_agrees_on([[1] * 3], 1)


def test_a_failed_run_puts_back_what_it_wrote_over(converted):
    pair = Pair(converted("genai_llama"))
    pair.assert_agrees([[1] * 6], 6)
    before = pair.model.save_state()

    nodes = read_program(converted("genai_llama")).signatures["main"].nodes

    def interrupt_after_attention(index, results):
        if nodes[index].primitive.name == "cached_attention":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pair.model.trace(pair.feeds([[1] * 3], 3), interrupt_after_attention)
    assert pair.model.save_state() == before


@pytest.mark.parametrize("name", ["genai_llama", "optimum_gpt2"])
def test_a_mask_that_does_not_fit_the_cache_is_refused(converted, name):
    pair = Pair(converted(name))
    pair.assert_agrees([[1] * 4], 4)
    with pytest.raises(InputError):
        pair.model.run(pair.feeds([[1] * (9 if name == "genai_llama" else 3)], 1))
    pair.assert_agrees([[1] * 5], 1)


@pytest.mark.parametrize("name", NAMES)
def test_verify_passes_and_traces_through_the_cache(converted, name):
    prompt = Pair(converted(name)).feeds([[1] * 5], 5)
    report = verify(FOLDER / f"{name}.onnx", converted(name), prompt, trace=True)
    assert report.passed
    assert report.layers


def test_group_query_attention_is_written_out_as_standard_onnx(converted, tmp_path):
    convert(FOLDER / "genai_llama.onnx", tmp_path / "plain.onnx")
    pair = Pair(converted("genai_llama"), batch=2, source=tmp_path / "plain.onnx")
    pair.assert_agrees_on([[1, 1, 1, 1], [1, 1, 0, 0]], 2)
