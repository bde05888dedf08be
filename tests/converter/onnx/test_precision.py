"""Results that fit their type although the steps towards them do not, against float64."""

import numpy as np
import pytest

from support.onnx_models import assert_matches_peer, converted, noise, parsed

# Its squares, its variances and its sums are all beyond float16's 65504.
X = (noise(2, 4, 3, 64) * 900 + 1500).astype(np.float16)


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)


def over_rms(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def in_groups(x):
    return standardized(x.reshape(2, 2, -1), -1).reshape(x.shape)


CENTERED = "m = ReduceMean (x, last)  d = Sub (x, m)"
ROOT = "v = ReduceMean (q, last)  s = Sqrt (v)"
FORMS = {
    "y = LayerNormalization (x, ones)": lambda x: standardized(x, -1),
    "y = RMSNormalization (x, ones)": over_rms,
    "y = InstanceNormalization (x, gain, bias)": lambda x: standardized(x, (2, 3)),
    "y = GroupNormalization <num_groups=2> (x, gain, bias)": in_groups,
    "y = MeanVarianceNormalization (x)": lambda x: standardized(x, (0, 2, 3)),
    "y = MeanVarianceNormalization <axes=[3]> (x)": lambda x: standardized(x, 3),
    "y = BatchNormalization <epsilon=0.0> (x, gain, bias, mean, gain)": lambda x: x - 1500,
    "y = LpNormalization (x)": lambda x: over_rms(x) / 8,
    "y = LpNormalization <p=1> (x)": lambda x: x / abs(x).sum(-1, keepdims=True),
    "y = ReduceMean (x, last)": lambda x: x.mean(-1, keepdims=True),
    "y = GlobalAveragePool (x)": lambda x: x.mean((2, 3), keepdims=True),
    "y = ReduceLogSum (x, last)": lambda x: np.log(x.sum(-1, keepdims=True)),
    "y = Softmax (x)": softmax,
    "s = ReduceL2 (x, last)  y = Div (x, s)": lambda x: over_rms(x) / 8,
    "s = ReduceL1 (x, last)  y = Div (x, s)": lambda x: x / abs(x).sum(-1, keepdims=True),
    "v = ReduceSumSquare (x, last)  s = Sqrt (v)  y = Div (x, s)": lambda x: over_rms(x) / 8,
    "q = Mul (x, x)  v = Add (q, q)  y = Sqrt (v)": lambda x: abs(x) * 2**0.5,
    f"q = Mul (x, x)  {ROOT}  r = Reciprocal (s)  y = Mul (x, r)": over_rms,
    f"q = Pow (x, whole_two)  {ROOT}  y = Div (x, s)": over_rms,
    f"{CENTERED}  q = Pow (d, two)  {ROOT}  y = Div (d, s)": lambda x: standardized(x, -1),
    """q = Mul (x, x)  v = GlobalAveragePool (q)  s = Sqrt (v)  y = Div (x, s)""": lambda x: (
        x / np.sqrt((x * x).mean((2, 3), keepdims=True))
    ),
    """q = Mul (x, x)  w = Cast <to=1> (q)  v = ReduceMean (w, last)  r = Sqrt (v)
    s = Cast <to=10> (r)  y = Div (x, s)""": over_rms,
}
WEIGHTS = {
    "ones": np.ones(64, np.float16),
    "gain": np.ones(4, np.float16),
    "bias": np.zeros(4, np.float16),
    "mean": np.full(4, 1500, np.float16),
    "two": np.float16(2),
    "whole_two": np.int64(2),
    "last": np.array([-1]),
}


def in_float16(nodes, x, opset=23, **weights):
    text = f"(float16{list(x.shape)} x) => (float16[] y) {{ {nodes} }}"
    return converted(parsed(text, opset, **weights))(x)[0]


@pytest.mark.parametrize("nodes", FORMS)
def test_float16_statistics_do_not_overflow(nodes):
    expected = FORMS[nodes](X.astype(np.float64))
    np.testing.assert_allclose(in_float16(nodes, X, **WEIGHTS), expected, rtol=2e-3, atol=1e-4)


def test_float16_statistics_do_not_underflow():
    x = (noise(2, 64) * 1e-4).astype(np.float16)
    y = in_float16(f"q = Mul (x, x)  {ROOT}  y = Div (x, s)", x, **WEIGHTS)
    np.testing.assert_allclose(y, over_rms(x.astype(np.float64)), rtol=2e-3)


def test_a_float16_batch_norm_cancels_a_large_mean():
    x = np.float16([[1000, 1001, 999.5]]).T
    statistics = {"g": [0.7], "b": [0.1], "m": [1000], "v": [0.3]}
    weights = {name: np.float16(values) for name, values in statistics.items()}
    y = in_float16("y = BatchNormalization (x, g, b, m, v)", x, **weights)
    np.testing.assert_allclose(y, (x - 1000.0) * 0.7 / 0.3**0.5 + 0.1, atol=3e-3)


def test_a_cast_to_float16_still_rounds():
    text = """(float[2] x) => (float[2] y) {
        h = Cast <to=10> (x)  n = Neg (h)  y = Cast <to=1> (n) }"""
    (y,) = converted(parsed(text))(np.float32([2049, 1e5]))
    np.testing.assert_array_equal(y, [-2048, -np.inf])


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        ("RMSNormalization <stash_type=11> (x, ones)", over_rms),
        ("GroupNormalization <stash_type=11, num_groups=2> (x, gain, bias)", in_groups),
    ],
)
def test_a_stash_type_of_float64_holds_squares_that_float32_cannot(operator, expected):
    x = X.astype(np.float32) * np.float32(1e20)
    weights = {name: np.float32(WEIGHTS[name]) for name in ("ones", "gain", "bias")}
    model = parsed(f"(float[2, 4, 3, 64] x) => (float[] y) {{ y = {operator} }}", 23, **weights)
    np.testing.assert_allclose(converted(model)(x)[0], expected(x.astype(np.float64)), atol=1e-5)


@pytest.mark.parametrize(("precision", "steps"), [(1, 2049), (10, 2048), (11, 2049)])
def test_quantizing_divides_in_the_precision_that_is_asked(precision, steps):
    text = f"""(float[1] x) => (int16[1] y) <float s = {{0.5}}, int16 z = {{3}}> {{
        y = QuantizeLinear <precision={precision}> (x, s, z) }}"""
    assert converted(parsed(text, 23))(np.float32([1024.5]))[0] == steps + 3


def test_the_statistics_of_onnx_runtimes_rms_norm():
    text = """(float[2, 3, 8] x) => (float[] y, float[] inverse) {
        y, inverse = SimplifiedLayerNormalization <epsilon=0.5> (x, g) }"""
    assert_matches_peer(parsed(text, g=noise(8)), noise(2, 3, 8))
