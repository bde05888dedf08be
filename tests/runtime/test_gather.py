"""Gathering short rows, which has loops of its own."""

import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, parameter
from edgeflow_runtime import InputError, Interpreter


@pytest.mark.parametrize("shape", [(5,), (5, 1), (5, 2), (5, 3)])
def test_short_rows_are_numpys_and_an_index_outside_is_refused(shape, tmp_path):
    table = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    rows, ids = parameter(np.float32, shape), parameter(np.int32, ("count",))
    convert(Graph((rows, ids), (p.gather(rows, ids),)), tmp_path / "gather.eflow")
    interpreter = Interpreter(tmp_path / "gather.eflow")
    places = np.array([4, 0, -1, 2, -5], np.int32)
    np.testing.assert_array_equal(interpreter(table, places), table[places])
    with pytest.raises(InputError, match="the index 5 is outside"):
        interpreter(table, places + 1)
