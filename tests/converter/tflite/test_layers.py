"""Float layers give what LiteRT gives."""

import struct

import numpy as np
import pytest

from support.tflite_models import (
    Model,
    assert_matches_litert,
    check,
    given,
    noise,
    on_edgeflow,
    one_operator,
    options,
    result,
    variable,
)  # fmt: skip

each = pytest.mark.parametrize
IMAGE = given(noise(2, 9, 8, 4), free=(0, 1, 2))
SLIDING = {"strideH": 2, "strideW": 3, "fusedActivationFunction": 3}
SAME, VALID = 0, 1


@each("padding", [SAME, VALID])
def test_convolutions(padding):
    for geometry in SLIDING, {"strideH": 1, "strideW": 1, "dilationHFactor": 2}:
        settings = options("Conv2D", padding=padding, **geometry)
        check("CONV_2D", [IMAGE, noise(6, 3, 2, 4), noise(6)], settings)
        check("CONV_2D", [IMAGE, given(noise(6, 3, 2, 2)), noise(6)], settings)
        settings = options("DepthwiseConv2D", padding=padding, depthMultiplier=2, **geometry)
        check("DEPTHWISE_CONV_2D", [IMAGE, noise(1, 3, 2, 8), noise(8)], settings)


@each(
    ("padding", "size"), [(SAME, (18, 24)), (SAME, (17, 22)), (VALID, (19, 25)), (VALID, (20, 27))]
)
def test_transposed_convolutions(padding, size):
    settings = options("TransposeConv", padding=padding, **SLIDING)
    check("TRANSPOSE_CONV", [[2, *size, 5], noise(5, 3, 4, 4), IMAGE, noise(5)], settings)


@each("padding", [SAME, VALID])
def test_convolutions_of_volumes(padding):
    volume, settings = (
        given(noise(1, 4, 5, 6, 2)),
        options("Conv3D", padding=padding, strideD=1, **SLIDING),
    )
    check("CONV_3D", [volume, noise(2, 3, 3, 2, 3), noise(3)], settings)
    shape = [1, 4, 10, 18, 3] if padding == SAME else [1, 5, 11, 18, 3]
    check("CONV_3D_TRANSPOSE", [shape, noise(2, 3, 3, 3, 2), volume, noise(3)], settings)


@each("name", ["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"])
@each("padding", [SAME, VALID])
def test_pools(name, padding):
    check(
        name, [IMAGE], options("Pool2D", padding=padding, filterHeight=3, filterWidth=4, **SLIDING)
    )


@each("mode", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@each("size", [[18, 16], [5, 3], [1, 13], [33, 28]])
def test_resizing(mode, size):
    check("RESIZE_BILINEAR", [IMAGE, size], options("ResizeBilinear", **mode))
    check("RESIZE_NEAREST_NEIGHBOR", [IMAGE, given(size)], options("ResizeNearestNeighbor", **mode))


def test_nearest_resizing_breaks_ties_as_float32_does():
    for old, new in (14, 46), (26, 22), (7, 41), (2, 82):
        line = given(np.arange(old, dtype=np.float32).reshape(1, old, 1, 1))
        for mode in {}, {"alignCorners": True}, {"halfPixelCenters": True}:
            check(
                "RESIZE_NEAREST_NEIGHBOR",
                [line, [new, 1]],
                options("ResizeNearestNeighbor", **mode),
            )


def test_products():
    check("FULLY_CONNECTED", [IMAGE, noise(3, 32), noise(3)], options("FullyConnected"))
    settings = options("FullyConnected", keepNumDims=True, fusedActivationFunction=1)
    check("FULLY_CONNECTED", [IMAGE, noise(3, 4), None], settings)
    check(
        "BATCH_MATMUL", [IMAGE, given(noise(9, 5, 8))], options("BatchMatMul", adjX=True, adjY=True)
    )


def lstm_weights(*, coupled=False, peepholes=False, outputs=4):
    generator = np.random.default_rng(outputs)

    def gates(*shape, count=4):
        weights = list(generator.normal(size=(count, *shape)).astype(np.float32))
        return [None, *weights[1:]] if coupled else weights

    projection = [noise(outputs, 4), noise(outputs)] if outputs != 4 else [None, None]
    links = gates(4, count=3) if peepholes else [None] * 3
    return [*gates(4, 3), *gates(4, outputs), *links, *gates(4), *projection], gates(4)


@each("kind", [{}, {"coupled": True}, {"peepholes": True}, {"outputs": 2, "peepholes": True}])
@each("normalized", [False, True])
def test_lstms_carry_their_state_from_run_to_run(kind, normalized):
    weights, gains = lstm_weights(**kind)
    rest = [
        *weights,
        variable(2, kind.get("outputs", 4)),
        variable(2, 4),
        *(gains if normalized else []),
    ]
    shared = {"fusedActivationFunction": 4, "cellClip": 0.8, "projClip": 0.9}
    for x, time_major in (noise(2, 5, 3), False), (noise(5, 2, 3), True):
        settings = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **shared)
        check("UNIDIRECTIONAL_SEQUENCE_LSTM", [given(x), *rest], settings, runs=2)
    check("LSTM", [given(noise(2, 3)), *rest], options("LSTM", **shared), runs=3)


@each("merge", [False, True])
def test_bidirectional_layers(merge):
    """LiteRT misplaces merged outputs past the first row of a batch, unless time comes first."""
    x, results = given(noise(5, 2, 3) if merge else noise(2, 5, 3)), [result()] * (2 - merge)
    shared = {"fusedActivationFunction": 4, "mergeOutputs": merge, "timeMajor": merge}
    weights = [*lstm_weights()[0], *lstm_weights(peepholes=True)[0]]
    states = [variable(2, 4)] * 4
    settings = options("BidirectionalSequenceLSTM", **shared)
    check(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        [x, *weights, *states, *[None] * 9],
        settings,
        results,
        runs=2,
    )
    cells = [w for n in (4, 5) for w in (noise(n, 3), noise(n, n), noise(n), variable(2, n))]
    settings = options("BidirectionalSequenceRNN", **shared)
    check("BIDIRECTIONAL_SEQUENCE_RNN", [x, *cells, None, None, None], settings, results, runs=2)


def test_simple_recurrent_layers():
    cell = [noise(4, 3), noise(4, 4), noise(4), variable(2, 4)]
    check("RNN", [given(noise(2, 3)), *cell], options("RNN", fusedActivationFunction=1), runs=3)
    settings = options("SequenceRNN", fusedActivationFunction=4)
    check("UNIDIRECTIONAL_SEQUENCE_RNN", [given(noise(2, 5, 3)), *cell], settings, runs=2)
    operands = [given(noise(2, 3)), noise(8, 3), noise(8, 5), noise(4), variable(2, 40)]
    check("SVDF", operands, options("SVDF", rank=2, fusedActivationFunction=1), runs=7)


@each("lengths", [[1, 16], [4, 8], [8, 4]])
@each("part", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_spectra_of_cut_and_padded_signals(lengths, part):
    model = Model()
    complex_ = [result("complex64")]
    spectrum = model.main.apply("RFFT2D", [given(noise(2, 5, 11)), lengths], None, complex_)
    flat = model.main.apply("RESHAPE", [*spectrum, [2, -1]], None, complex_)
    model.main.returns(*model.main.apply(part, flat))
    assert_matches_litert(model)


@each(("name", "mean", "deviation"), [("UNIFORM", 0.5, 12**-0.5), ("STANDARD_NORMAL", 0, 1)])
def test_random_operators_draw_anew_from_their_distribution(name, mean, deviation):
    model = one_operator(f"RANDOM_{name}", [[100, 100]], options("Random", seed=1, seed2=2))
    first, second = on_edgeflow(bytes(model), [], runs=2)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.03)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.05


def test_multinomial_follows_its_logits():
    logits = np.log(np.float32([[0.1, 0.6, 0.3]]))
    model = one_operator(
        "MULTINOMIAL", [logits, np.int32(4000)], options("Random"), [result("int32")]
    )
    (classes,) = on_edgeflow(bytes(model), [])
    np.testing.assert_allclose(np.bincount(classes[0]) / 4000, [0.1, 0.6, 0.3], atol=0.03)


def test_mediapipes_transposed_convolution_equals_the_builtin():
    x, weights, bias = given(noise(1, 4, 6, 3)), noise(5, 2, 2, 3), noise(5)
    custom = one_operator(
        "Convolution2DTransposeBias", [x, weights, bias], struct.pack("<3i", 1, 2, 2)
    )
    settings = options("TransposeConv", strideH=2, strideW=2)
    builtin = one_operator("TRANSPOSE_CONV", [[1, 8, 12, 5], weights, x, bias], settings)
    assert_matches_litert(builtin)
    np.testing.assert_array_equal(*(on_edgeflow(bytes(m), [x.array]) for m in (custom, builtin)))


def test_mediapipes_unpooling_puts_each_maximum_back():
    model, x = Model(), np.float32([[-1, -5, 3, 4], [-2, -3, 8, 1]]).reshape(1, 2, 4, 1)
    settings = struct.pack("<10i", 1, 2, 2, 2, 2, 0, 0, 0, 0, 0)
    pooled = model.main.apply("MaxPoolingWithArgmax2D", [given(x)], settings, [result()] * 2)
    model.main.returns(*model.main.apply("MaxUnpooling2D", pooled, settings))
    assert on_edgeflow(bytes(model), [x])[0].reshape(2, 4).tolist() == [[-1, 0, 0, 0], [0, 0, 8, 0]]


def test_mediapipes_crop_follows_its_landmarks():
    """A box that stands upright is turned a quarter, and a linear image shows where it is read."""
    landmarks = np.float32([[[6, 2, 0], [6, 10, 0], [4, 2, 0], [8, 10, 0]]])
    image = np.stack(np.meshgrid(np.arange(12.0), np.arange(12.0)), -1)[None].astype(np.float32)
    size, model = {"output_width": 4, "output_height": 2}, Model()
    settings = {
        "subset_idxs": [2, 3],
        "left_rotation_idx": 0,
        "right_rotation_idx": 1,
        "target_rotation_radians": 0.0,
    }
    matrix = model.main.apply("Landmarks2TransformMatrix", [given(landmarks)], settings | size)
    corners = model.main.apply(
        "TransformLandmarks", [np.float32([[[0, 0, 7], [4, 2, 9]]]), *matrix]
    )
    model.main.returns(
        *corners, *model.main.apply("TransformTensorBilinear", [image, *matrix], size)
    )
    points, crop = on_edgeflow(bytes(model), [landmarks])
    np.testing.assert_allclose(points[0], [[8, 2, 7], [4, 10, 9]], atol=1e-5)
    np.testing.assert_allclose(
        crop[0], [[[x, y] for y in (2.5, 4.5, 6.5, 8.5)] for x in (6.5, 4.5)], atol=1e-5
    )
