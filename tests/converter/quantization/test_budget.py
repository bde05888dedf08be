import pytest

from edgeflow_converter import ConversionError
from edgeflow_converter.quantization.budget import fewest_exceptions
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
    for budget in 1.01 * plain, 0.7 * plain, 2e-6:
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

    assert fewest_exceptions(20, lambda index: -index, suffices) == {2, 17}
