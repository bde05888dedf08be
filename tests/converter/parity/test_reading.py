import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter.agreement.norms import relative_error
from edgeflow_converter.importers.registry import import_source
from edgeflow_converter.parity import read_tensors
from edgeflow_converter.samples import SampleError
from edgeflow_runtime import Interpreter
from support import small_models as models

IMAGES = models.images(64)


@pytest.mark.parametrize(
    ("options", "bound"), [({}, 1e-5), ({"quantize": "int8", "calibration": IMAGES}, 0.1)]
)
def test_every_tensor_of_the_source_is_read_as_onnxruntime_has_it(tmp_path, options, bound):
    source, feeds = models.cnn(), {"image": IMAGES[:2]}
    model = convert(source, tmp_path / "m.eflow", **options).path
    expected = import_source(source).open_engine().intermediates("main", feeds)
    kept, everything = read_tensors(model, feeds), read_tensors(model, feeds, source=source)
    assert "pool_out" in kept and "stem_out" not in kept
    assert {
        name: e
        for name, y in expected.items()
        if (e := relative_error(everything[name], y)) > bound
    } == {}
    assert all(everything[name].tobytes() == array.tobytes() for name, array in kept.items())
    assert everything["scores"].tobytes() == Interpreter(model)(IMAGES[:2]).tobytes()


def test_a_layer_stands_for_its_tensor_and_a_wrong_name_gets_the_nearest(tmp_path):
    model, feeds = convert(models.cnn(), tmp_path / "m.eflow").path, {"image": IMAGES[:1]}
    found = read_tensors(model, feeds, ["pool", "pool_out"])
    np.testing.assert_array_equal(found["pool"], found["pool_out"])
    with pytest.raises(SampleError, match='nearest are "pool_out"'):
        read_tensors(model, feeds, ["pool_ou"])


def test_a_model_with_state_is_read_from_its_first_state(tmp_path):
    source = models.accumulator()
    model = convert(source, tmp_path / "m.eflow", state={"before": "after"}).path
    assert read_tensors(model, {"x": [[1, 2, 3]]}, "add", source=source)["add"].tolist() == [
        [1, 2, 3]
    ]
