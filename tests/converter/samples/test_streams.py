import numpy as np
import pytest

from edgeflow_converter.samples import InputSpec, SampleError, batches


def spec(name, shape, dtype="f4", **quantization):
    return InputSpec(name, np.dtype(dtype), shape, **quantization)


X = [spec("x", (None, 2, 3))]
DATA = np.arange(30, dtype=np.float32).reshape(5, 2, 3)


def gathered(data, specs=X, name="x", **options):
    found = list(batches(data, specs, **options))
    return np.concatenate([batch.without_padding(batch.feeds[name]) for batch in found])


@pytest.mark.parametrize(
    "data",
    [
        DATA.astype(np.float64),
        DATA.astype(">f4"),
        DATA.astype(np.uint8),
        np.asfortranarray(DATA),
        DATA.tolist(),
        {"x": DATA},
        [DATA],
        (DATA, np.zeros(5)),
        list(DATA),
        [DATA[:2], DATA[2:]],
        (DATA[:2], DATA[2:]),
        [(DATA[:2], [0, 1]), (DATA[2:], [2, 3, 4])],
        lambda: ([sample[None]] for sample in DATA),
    ],
)
def test_every_form_of_the_data_gives_the_same_samples(data):
    found = gathered(data, batch_size=2)
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, DATA)


def test_a_stream_is_read_only_as_far_as_it_is_used():
    taken = []
    stream = (taken.append(i) or DATA for i in range(1000))
    next(batches(stream, X))
    assert taken == [0]


def test_a_fixed_batch_is_filled_up_and_says_how_much_is_real():
    specs = [spec("x", (2, 2, 3))]
    assert [(b.count, len(b.feeds["x"])) for b in batches(DATA, specs)] == [(2, 2), (2, 2), (1, 2)]
    np.testing.assert_array_equal(gathered(DATA, specs), DATA)


def test_a_missing_batch_or_channel_axis_is_put_back():
    assert gathered(DATA[0]).shape == (1, 2, 3)
    assert gathered(DATA, [spec("x", (None, 2, 3, 1))]).shape == (5, 2, 3, 1)
    assert gathered(DATA[0], [spec("x", (1, 1, 2, 3))]).shape == (1, 1, 2, 3)


def test_inputs_that_share_no_batch_axis_stay_whole():
    specs = [spec("a", (None, 3)), spec("b", (None, 3)), spec("k", (), "i8")]
    (batch,) = batches({"a": np.ones((40, 3)), "b": np.ones((7, 3)), "k": 2}, specs, batch_size=4)
    assert [x.shape for x in batch.feeds.values()] == [(40, 3), (7, 3), ()]


def test_an_extra_first_axis_counts_whole_runs():
    found = list(batches(DATA, [spec("x", (2, 3))]))
    assert [batch.feeds["x"].tolist() for batch in found] == DATA.tolist()


def test_floats_are_quantized_for_an_input_with_a_scale():
    specs = [spec("x", (None, 3), "i1", scale=0.5, zero_point=-10)]
    assert gathered([[1.0, -1.25, 500.0]], specs).tolist() == [[-8, -12, 127]]


def test_labels_follow_their_samples():
    found = batches(DATA, X, labels=[4, 3, 2, 1, 0], batch_size=3)
    assert [batch.labels.tolist() for batch in found] == [[4, 3, 2], [1, 0]]


@pytest.mark.parametrize(
    ("data", "specs", "options", "message"),
    [
        (DATA[:0], X, {}, "empty"),
        ([], X, {}, "empty"),
        (
            np.where(DATA == 20, np.nan, DATA),
            X,
            {"finite": True, "batch_size": 2},
            "NaN, first in sample 3",
        ),
        (DATA[..., :2], X, {}, r"\[5, 2, 2\], but the model takes float32\[\?, 2, 3\]"),
        (DATA.transpose(0, 2, 1), X, {}, "channels are on another axis"),
        ({"y": DATA}, X, {}, 'no input "y"; its inputs are "x"'),
        ({"x": DATA}, [*X, spec("z", (None,))], {}, 'no data for the input "z"'),
        ([[1.5]], [spec("x", (None, 1), "i8")], {}, "1.5, which is not a value of int64"),
        ([[300]], [spec("x", (None, 1), "u1")], {}, "300, which is not a value of uint8"),
        ({"x": [[1, 2], [3]]}, X, {}, "different lengths"),
        ({"x": [[1, None]]}, X, {}, "holds None"),
        (DATA, X, {"labels": [1, 2]}, "fewer labels"),
        (DATA, X, {"labels": [1] * 6}, "6 labels for 5 samples"),
        (object(), X, {}, "not object"),
    ],
)
def test_data_that_does_not_fit_is_refused_with_the_cause(data, specs, options, message):
    with pytest.raises(SampleError, match=message):
        list(batches(data, specs, **options))
