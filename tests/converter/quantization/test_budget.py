import numpy as np
import pytest

from edgeflow_converter import ConversionError
from edgeflow_converter.parity import verify
from edgeflow_converter.quantization.search import fewest_exceptions
from support.quantizing import normal, outlier, perceptron, quantized

X = normal(128, 32)
SIZES = (32, 64, 64, 64, 64, 16)


@pytest.mark.parametrize("mode", ["int8", "dynamic"])
def test_only_the_layer_that_is_hurt_stays_in_float(tmp_path, mode):
    model = perceptron(outlier("b", "c"), sizes=SIZES)
    small = quantized(tmp_path, model, mode, X, equalize=False, max_error=0.04)
    assert small.result.float_layers == ("c",)
    assert small.error(X) <= 0.04
    assert small.interpreter.metadata["max_error"] == "0.04"


@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8", "int4"])
def test_a_tighter_budget_is_met_with_more_layers_in_float(tmp_path, mode):
    model = perceptron(sizes=SIZES)
    plain = quantized(tmp_path, model, mode, X).error(X)
    counts = []
    for budget in 2 * plain, plain, 2e-6:
        small = quantized(tmp_path, model, mode, X, max_error=budget)
        assert small.error(X) <= budget
        counts.append(len(small.result.float_layers))
    assert 0 == counts[0] < counts[1] < counts[2] == 5


def test_a_budget_that_integer_outputs_alone_exceed_is_refused(tmp_path):
    with pytest.raises(ConversionError, match="cannot be met"):
        quantized(tmp_path, perceptron(), "int8", X, max_error=1e-4, output_type="int8")


def test_a_misleading_ranking_still_leaves_no_needless_layer():
    def suffices(kept):
        return {2, 17} <= kept

    assert fewest_exceptions([1] * 20, lambda run: len(run) / run.stop, suffices) == {2, 17}


def test_the_trials_grow_far_more_slowly_than_the_layers():
    errors = np.full(1000, 0.001)
    errors[[3, 700]] = 1
    trials = []

    def harm(layers):
        trials.append(layers)
        return np.linalg.norm(errors[list(layers)])

    kept = fewest_exceptions([1] * 1000, harm, lambda kept: harm(set(range(1000)) - kept) < 0.1)
    assert kept == {3, 700}
    assert len(trials) < 70


@pytest.mark.parametrize("samples", [32, 128])
def test_the_budget_holds_on_fresh_data(tmp_path, samples):
    model = perceptron(sizes=SIZES)
    for budget in 0.015, 0.02, 0.03:
        small = quantized(tmp_path, model, "int8", X[:samples], max_error=budget)
        assert verify(model, small.result.path, normal(500, 32, seed=7)).passed


def test_the_type_of_an_integer_input_changes_nothing(tmp_path):
    x = np.abs(X)
    signed, unsigned = (
        quantized(tmp_path, perceptron(), "int8", x, max_error=0.04, input_type=kind).result
        for kind in ("int8", "uint8")
    )
    assert signed.float_layers == unsigned.float_layers


@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8", "int4"])
def test_layers_are_kept_in_float_by_pattern(tmp_path, mode):
    model = perceptron(sizes=SIZES)
    assert quantized(
        tmp_path, model, mode, X, keep_float=["[bc]", "e"]
    ).result.float_layers == tuple("bce")
    assert quantized(tmp_path, model, mode, X, keep_float="*").error(X) < 1e-5


def test_a_pattern_that_matches_no_layer_is_refused(tmp_path):
    with pytest.raises(ConversionError, match='"bb", which matches no layer; the nearest are "b"'):
        quantized(tmp_path, perceptron(), "dynamic", keep_float="bb")
    with pytest.raises(ConversionError, match="keep_float has no effect"):
        quantized(tmp_path, perceptron(), None, keep_float="b")
