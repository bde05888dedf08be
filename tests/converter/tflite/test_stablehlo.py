"""Files that litert-torch wrote give PyTorch's answers, and StableHLO's corners those of JAX."""

from pathlib import Path

import numpy as np
import pytest
from jax import lax

from edgeflow_converter import ConversionError
from edgeflow_converter.importers.tflite import import_tflite
from support.tflite_models import (
    Model,
    Subgraph,
    assert_close,
    given,
    noise,
    on_edgeflow,
    options,
    result,
    stored,
)

EXPORTED = sorted(Path(__file__).with_name("litert_torch").glob("*.tflite"))
LESS, GREATER, TOTAL_ORDER = 5, 3, 2


@pytest.mark.parametrize("path", EXPORTED, ids=lambda path: path.stem)
def test_files_of_litert_torch(path):
    x, *expected = np.load(path.with_suffix(".npz")).values()
    assert_close(on_edgeflow(path.read_bytes(), [x]), expected, 1e-6)


def of_two_scalars(model, name, dtype, settings=None, pairs=1, type=None):
    body = Subgraph(model)
    operands = [body.add(given(np.zeros((), dtype))) for _ in range(2 * pairs)]
    type = type or np.dtype(dtype).name
    return body.returns(*body.apply(name, operands[:2], settings, [result(type)]))


def run(model, name, operands, settings, types):
    model.main.returns(*model.main.apply(name, operands, settings, [*map(result, types)]))
    return on_edgeflow(bytes(model), model.main.samples)


@pytest.mark.parametrize(
    ("body", "function", "initial"),
    [
        ("STABLEHLO_ADD", lax.add, np.float32(0)),
        ("STABLEHLO_MAXIMUM", lax.max, np.float32(0.5)),
        ("STABLEHLO_MINIMUM", lax.min, np.int32(99)),
        ("STABLEHLO_MULTIPLY", lax.mul, np.float32(1)),
        ("STABLEHLO_OR", lax.bitwise_or, np.False_),
    ],
)
def test_windows_with_dilations_and_negative_padding(body, function, initial):
    model, x = Model(), np.round(noise(5, 3, 6)).astype(initial.dtype)
    sizes, strides, spread, gaps = [2, 1, 3], [2, 1, 1], [2, 1, 1], [1, 1, 2]
    padding = [(1, 0), (0, -1), (-1, 2)]
    settings = options(
        "StablehloReduceWindow",
        windowDimensions=sizes,
        windowStrides=strides,
        baseDilations=spread,
        windowDilations=gaps,
        padding=np.ravel(padding),
        bodySubgraphIndex=of_two_scalars(model, body, x.dtype),
    )
    actual = run(
        model, "STABLEHLO_REDUCE_WINDOW", [given(x), stored(initial)], settings, [x.dtype.name]
    )
    padded = lax.pad(
        x, initial, [(*edges, n - 1) for edges, n in zip(padding, spread, strict=True)]
    )
    expected = lax.reduce_window(padded, initial, function, sizes, strides, "VALID", None, gaps)
    assert_close(actual, [np.asarray(expected)], 1e-6)


def test_a_reduction_starts_from_its_initial_value():
    model, x = Model(), noise(3, 4, 2)
    body = of_two_scalars(model, "MAXIMUM", np.float32)
    settings = options("StablehloReduce", dimensions=[0, 2], bodySubgraphIndex=body)
    actual = run(model, "STABLEHLO_REDUCE", [given(x), stored(1.0)], settings, ["float32"])
    assert_close(actual, [x.max((0, 2), initial=1)], 0)


def test_a_gathered_window_is_moved_inside_the_operand():
    x, indices = noise(4, 5, 6), np.array([[[3, 0], [-2, 9]], [[5, 1], [1, 2]]], np.int32)
    settings = options(
        "StablehloGather",
        offsetDims=[0, 2],
        collapsedSliceDims=[0],
        startIndexMap=[2, 0],
        indexVectorDim=2,
        sliceSizes=[1, 4, 3],
    )
    actual = run(Model(), "STABLEHLO_GATHER", [given(x), given(indices)], settings, ["float32"])
    numbers = lax.GatherDimensionNumbers((0, 2), (0,), (2, 0))
    assert_close(actual, [np.asarray(lax.gather(x, indices, numbers, (1, 4, 3), mode="clip"))], 0)


def test_an_update_outside_the_operand_is_dropped():
    model, x, updates = Model(), noise(4, 5), noise(3, 5)
    indices = np.array([1, -1, 4, 1, 0], np.int32)
    settings = options(
        "StablehloScatter",
        updateWindowDims=[0],
        insertedWindowDims=[0],
        scatterDimsToOperandDims=[0],
        indexVectorDim=1,
        updateComputationSubgraphIndex=of_two_scalars(model, "MUL", np.float32),
    )
    operands = [given(x), given(indices), given(updates)]
    actual = run(model, "STABLEHLO_SCATTER", operands, settings, ["float32"])
    expected = x.copy()
    expected[1, :3] *= updates[:, 0] * updates[:, 3]
    expected[0, :3] *= updates[:, 4]
    assert_close(actual, [expected], 1e-6)


def sorted_with_places(keys, **comparison):
    model, settings = Model(), options("StablehloCompare", **comparison)
    comparator = of_two_scalars(model, "STABLEHLO_COMPARE", np.float32, settings, 2, "bool")
    settings = options("StablehloSort", isStable=True, comparatorSubgraphIndex=comparator)
    operands = [given(np.array(keys, np.float32)), given(np.arange(len(keys), dtype=np.float32))]
    return run(model, "STABLEHLO_SORT", operands, settings, ["float32"] * 2)[1].tolist()


def test_a_sort_is_stable_and_takes_other_operands_along():
    assert sorted_with_places([2, 0.0, 2, -0.0, -1], comparisonDirection=LESS) == [4, 1, 3, 0, 2]
    assert sorted_with_places([2, 0.0, 2, -0.0, 3], comparisonDirection=GREATER) == [4, 0, 2, 1, 3]
    keys = [np.nan, 0.0, -0.0, -1, -np.inf]
    places = sorted_with_places(keys, comparisonDirection=LESS, compareType=TOTAL_ORDER)
    assert places == [4, 3, 2, 1, 0]


def test_other_comparators_and_bodies_are_refused():
    with pytest.raises(ConversionError, match="does not simply sort"):
        sorted_with_places([1, 2], comparisonDirection=1)
    model = Model()
    body = of_two_scalars(model, "SUB", np.float32)
    settings = options("StablehloReduce", dimensions=[0], bodySubgraphIndex=body)
    model.main.returns(*model.main.apply("STABLEHLO_REDUCE", [given([1.0]), stored(0.0)], settings))
    with pytest.raises(ConversionError, match="by other than their sum"):
        import_tflite(bytes(model))
