"""resize_pixels gives Pillow's bytes, on every instruction set."""

import functools

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Port, Program, parameter
from edgeflow_runtime import InputError, Interpreter
from support.image_pipelines import photo, pillow_resized
from support.instruction_sets import INSTRUCTION_SETS, interpreter_on

FILTERS = [each.name.lower() for each in p.PixelFilter]
SIZES = [
    ((480, 640), (256, 341)),
    ((1, 1), (9, 70)),
    ((37, 70), (1, 1)),
    ((3000, 2), (40, 40)),
    ((2, 3000), (40, 40)),
    ((30, 30), (90, 210)),
    ((50, 131), (50, 77)),
    ((50, 131), (50, 131)),
    # Either side of where the height comes first.
    ((60, 40), (40, 30)),
    ((61, 40), (40, 30)),
]


@functools.cache
def resizer(filter, channels=3):
    inputs = {"x": parameter(np.uint8, (None, None, channels))}
    inputs |= {name: parameter(np.int64, (2,)) for name in ("size", "start", "extent")}
    fill = np.arange(1, channels + 1, dtype=np.uint8)
    y = p.resize_pixels(*inputs.values(), fill, filter=p.PixelFilter[filter.upper()])
    graph = Graph(tuple(inputs.values()), (y,), tuple(map(Port, inputs)), (Port("y"),))
    return compile_program(Program({"main": graph}))


def resized(interpreter, x, size, start=(0, 0), extent=None):
    sizes = {"size": size, "start": start, "extent": extent or size}
    return interpreter.run({"x": x} | {k: np.array(v, np.int64) for k, v in sizes.items()})["y"]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
def test_the_bytes_are_pillows(instruction_set, filter, channels):
    interpreter = interpreter_on(instruction_set, resizer(filter, channels), threads=2)
    random_sizes = np.random.default_rng(0).integers(1, 150, (20, 2, 2)).tolist()
    for before, after in SIZES + random_sizes:
        x = photo(*before, channels)
        expected = pillow_resized(x, *after, filter)
        np.testing.assert_array_equal(resized(interpreter, x, after), expected, f"{before} {after}")


@pytest.mark.parametrize("filter", FILTERS)
def test_a_window_is_a_part_of_the_whole_with_the_fill_around_it(filter):
    x, interpreter = photo(97, 203), Interpreter(resizer(filter))
    canvas = np.tile(np.array([1, 2, 3], np.uint8), (400, 400, 1))
    canvas[100:160, 100:230] = pillow_resized(x, 60, 130, filter)
    for top, left in (7, 33), (-9, 100), (55, -70), (60, 0), (-100, -100):
        expected = canvas[100 + top :, 100 + left :][:40, :90]
        window = resized(interpreter, x, (60, 130), (top, left), (40, 90))
        np.testing.assert_array_equal(window, expected)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (1, 2**20 + 1)])
def test_an_empty_or_endless_image_is_refused(shape):
    message = f"the image is {shape[1]} pixels wide and {shape[0]} high"
    with pytest.raises(InputError, match=message):
        resized(Interpreter(resizer("bilinear")), np.zeros((*shape, 3), np.uint8), (4, 4))
