import io

import numpy as np
import pytest

from edgeflow_converter import ConversionError, convert
from edgeflow_converter import primitives as p
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, parameter
from edgeflow_converter.parity.self_test import digest_of, self_tests
from edgeflow_converter.passes import optimize
from edgeflow_converter.serialization import write_program
from edgeflow_runtime import Interpreter
from support import small_models as models


def test_the_digest_is_fnv_1a():
    parts = [np.frombuffer(text, np.uint8) for text in (b"foo", b"bar")]
    assert digest_of(parts) == 0x85944171F73967E8


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (models.cnn(), {}),
        (models.cnn(), {"quantize": "int8", "calibration": models.images(8), "input_type": "int8"}),
        (models.lookup(), {}),
        (models.accumulator(), {"state": {"before": "after"}}),
        ({"one": models.affine(), "other": models.cnn()}, {}),
    ],
)
def test_a_converted_model_passes_its_self_test(tmp_path, source, options):
    result = convert(source, tmp_path / "model.eflow", self_test=True, **options)
    assert Interpreter(result.path).self_test()


def test_other_weights_fail_it():
    right, wrong = (optimize(load_source(models.affine(factor))) for factor in (2.0, 2.000001))
    write_program(wrong, file := io.BytesIO(), self_tests(right, right, True))
    assert not Interpreter(file.getvalue()).self_test()


def test_the_first_sample_is_stored_only_if_it_is_given(tmp_path):
    images, path = models.images(4), tmp_path / "model.eflow"
    convert(models.cnn(), path, self_test=images)
    assert images[0].tobytes() in path.read_bytes()
    assert images[1].tobytes() not in path.read_bytes()
    assert Interpreter(path).self_test()
    convert(models.cnn(), path, quantize="int8", calibration=images, self_test=True)
    assert images[0].tobytes() not in path.read_bytes()


def test_a_model_that_noise_does_not_suit_asks_for_a_sample(tmp_path):
    x = parameter(np.float32, ["batch", 3], "x")
    graph, path = Graph((x,), (p.log(x - 5),)), tmp_path / "model.eflow"
    with pytest.raises(ConversionError, match="give a real input"):
        convert(graph, path, self_test=True)
    assert not path.exists()
    convert(graph, path, self_test=np.array([[6, 7, 0]], np.float32))
    assert Interpreter(path).self_test()
