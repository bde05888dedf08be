"""States that grow in place, and attention over them."""

import mmap
import sys
from pathlib import Path

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.analysis.caches import CacheKind, caches_of
from edgeflow_converter.conversion import compile_program, convert
from edgeflow_converter.ir import Graph, Port, Program
from edgeflow_converter.serialization import writer
from edgeflow_runtime import InputError, Interpreter, ModelError
from support.decoders import Decoder, fed
from support.instruction_sets import INSTRUCTION_SETS, interpreter_on

DECODERS = {
    "shared heads": Decoder(),
    "float32": Decoder(dtype=np.float32),
    "own heads": Decoder(query_heads=2, depth=80, pairs=10, interleaved=True),
    "one head": Decoder(query_heads=7, heads=1, depth=64, pairs=32, layers=1),
    "window and cap": Decoder(window=70, cap=2.0, dtype=np.float32),
    "long window": Decoder(window=300, layers=1),
}
every_decoder = pytest.mark.parametrize("decoder", DECODERS.values(), ids=DECODERS)
DECODER = Decoder()


@pytest.fixture(scope="module")
def model():
    return DECODER.file()


@every_decoder
def test_attention_agrees_with_its_definition(decoder):
    tokens = decoder.tokens(540)
    actual = fed(Interpreter(decoder.file()), tokens, [300, 301, 302, 512, 513])
    # A turned key that is halfway between two float16 numbers may round to either.
    tolerance = 1e-3 if decoder.dtype is np.float16 else 1e-5
    np.testing.assert_allclose(actual, decoder.expected(tokens), rtol=0, atol=tolerance)


@every_decoder
@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_bytes_do_not_depend_on_cuts_threads_or_the_instruction_set(decoder, instruction_set):
    file, tokens = decoder.file(), decoder.tokens(600)
    whole = Interpreter(file, 1)(tokens).tobytes()
    for threads, cuts in (1, [7, 64, 250, 257]), (2, range(490, 600)), (3, range(3, 600, 3)):
        assert fed(interpreter_on(instruction_set, file, threads), tokens, cuts).tobytes() == whole


def test_threads_give_the_same_bytes_after_a_very_long_past(model):
    random = np.random.default_rng(0)
    results = []
    pasts = {
        name: random.standard_normal((1, 2, 9000, 16)) for name in caches_of(DECODER.program())
    }
    for threads in 1, 2:
        interpreter = Interpreter(model, threads)
        interpreter.set_state({name: past.astype(np.float16) for name, past in pasts.items()})
        results.append(fed(interpreter, DECODER.tokens(3), [1]).tobytes())
    assert results[0] == results[1]


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_values_are_rounded_to_float16_as_numpy_does(instruction_set):
    decoder = Decoder(query_heads=1, heads=1, depth=64, layers=1, window=1)
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    numbers = np.concatenate([halves, ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    numbers = np.append(numbers, np.resize(np.float32([1e9, -np.inf, np.nan, 1e-40]), 64))
    tokens = np.zeros((len(numbers) // 64, 3, 64), np.float32)
    tokens[:, 2] = numbers.reshape(-1, 64)
    graph = decoder.program().signatures["main"]
    unchecked = Graph(graph.inputs, graph.outputs[1:], graph.input_ports, (), graph.states)
    interpreter = interpreter_on(instruction_set, compile_program(Program({"main": unchecked})))
    interpreter(tokens)
    with np.errstate(over="ignore"):
        expected = numbers.astype(np.float16)
    assert interpreter.get_state()["cache.0.values"].tobytes() == expected.tobytes()


def test_the_state_is_the_turned_keys_and_the_values():
    decoder = Decoder(dtype=np.float32)
    interpreter, tokens = Interpreter(decoder.file()), decoder.tokens(70)
    fed(interpreter, tokens, [69])
    state = {name: x[0].swapaxes(0, 1) for name, x in interpreter.get_state().items()}
    np.testing.assert_allclose(state["cache.1.keys"], decoder.turned(tokens[:, 6:8]), atol=1e-6)
    np.testing.assert_array_equal(state["cache.1.values"], tokens[:, 8:])


@pytest.mark.parametrize("way", ["set", "restore"])
def test_another_interpreter_goes_on_from_the_state(model, way):
    first, tokens = Interpreter(model, cache_capacity=4096), DECODER.tokens(80)
    second = interpreter_on("portable", model)
    second(DECODER.tokens(200, seed=1))
    first(tokens[:70])
    if way == "set":
        second.set_state(first.get_state())
    else:
        second.restore_state(first.save_state())
    assert second.cache_length == 70
    assert second(tokens[70:]).tobytes() == first(tokens[70:]).tobytes()


def test_a_saved_state_holds_only_what_is_in_use(model):
    interpreter = Interpreter(model, cache_capacity=4096)
    interpreter(DECODER.tokens(5))
    elements = sum(x.nbytes for x in interpreter.get_state().values())
    assert elements == 4 * 2 * 5 * 16 * 2
    assert elements < len(interpreter.save_state()) < elements + 300


def test_a_cache_that_is_cut_back_forgets_the_rest(model):
    interpreter, tokens = Interpreter(model), DECODER.tokens(100)
    expected = interpreter(tokens)
    for length in 65, 0:
        interpreter(DECODER.tokens(300, seed=1))
        interpreter.truncate_cache(length)
        assert interpreter.cache_length == length
        assert interpreter(tokens[length:]).tobytes() == expected[length:].tobytes()
    with pytest.raises(InputError, match="holds 100 positions, so it cannot be cut to 101"):
        interpreter.truncate_cache(101)
    interpreter.reset_state()
    assert interpreter.cache_length == 0


def test_a_failed_run_changes_nothing(model):
    interpreter, tokens = Interpreter(model), DECODER.tokens(20)
    interpreter(tokens[:10])
    before = interpreter.save_state()
    with pytest.raises(InputError, match="a result is NaN"):
        interpreter(np.full_like(DECODER.tokens(500), np.nan))
    assert interpreter.save_state() == before
    assert fed(interpreter, tokens[10:], [3]).tobytes() == Interpreter(model)(tokens)[10:].tobytes()


def test_what_is_beyond_the_capacity_is_refused(model):
    interpreter, longer = Interpreter(model, cache_capacity=10), Interpreter(model)
    interpreter(DECODER.tokens(8))
    longer(DECODER.tokens(11))
    before, message = interpreter.save_state(), "11 positions do not fit .* capacity is 10"
    with pytest.raises(InputError, match=message):
        interpreter(DECODER.tokens(3))
    with pytest.raises(InputError, match=message):
        interpreter.restore_state(longer.save_state())
    assert interpreter.save_state() == before
    interpreter(DECODER.tokens(2))
    assert interpreter.cache_length == 10


def test_a_capacity_changes_no_bytes(model):
    tokens = DECODER.tokens(300)
    with_capacity = fed(Interpreter(model, cache_capacity=300), tokens, [1, 64, 200])
    assert with_capacity.tobytes() == Interpreter(model)(tokens).tobytes()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_unused_part_of_a_cache_takes_no_memory():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    decoder = Decoder(depth=64, layers=16)
    file, before = decoder.file(), resident_bytes()
    interpreter = Interpreter(file, 1, cache_capacity=32768)
    interpreter(decoder.tokens(100))
    assert interpreter.arena_bytes > 256 << 20
    assert resident_bytes() - before < 16 << 20


def test_caches_of_different_lengths_are_refused(model):
    interpreter = Interpreter(model)
    interpreter.set_state({"cache.0.keys": np.zeros((1, 2, 3, 16), np.float16)})
    with pytest.raises(InputError, match="3 keys but 0 values"):
        interpreter(DECODER.tokens(1))


def test_a_self_test_leaves_the_cache_as_it_was(tmp_path):
    convert(DECODER.program(), tmp_path / "decoder.eflow", self_test=True)
    interpreter, tokens = Interpreter(tmp_path / "decoder.eflow"), DECODER.tokens(6)
    expected = interpreter(tokens)[5:]
    interpreter.truncate_cache(5)
    assert interpreter.self_test()
    assert interpreter(tokens[5:]).tobytes() == expected.tobytes()


def giving_out_the_keys():
    graph = Decoder(layers=1).program().signatures["main"]
    outputs = p.cast(graph.inputs[1], dtype=np.float32), *graph.outputs[1:]
    exposed = Graph(graph.inputs, outputs, graph.input_ports, (Port("keys"),), graph.states)
    return Program({"main": exposed})


def test_a_state_that_something_else_reads_is_an_ordinary_one():
    assert caches_of(giving_out_the_keys()) == {"cache.0.values": CacheKind.VALUES}
    interpreter = Interpreter(compile_program(giving_out_the_keys()))
    interpreter(DECODER.tokens(3))
    keys = interpreter.get_state()["cache.0.keys"]
    assert keys.shape == (1, 2, 3, 16)
    np.testing.assert_array_equal(interpreter(DECODER.tokens(1)), keys)


def test_a_file_in_which_another_op_reads_a_cache_is_refused(monkeypatch):
    monkeypatch.setattr(writer, "caches_of", lambda program: {"cache.0.keys": CacheKind.KEYS})
    with pytest.raises(ModelError, match="the use of a cache"):
        Interpreter(compile_program(giving_out_the_keys()))
