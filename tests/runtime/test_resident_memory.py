"""A file's checksum covers all of it, but only what a run reads stays in memory."""

from pathlib import Path

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, parameter
from edgeflow_runtime import Interpreter, Model, ModelError

MAPPINGS = Path("/proc/self/smaps")
TABLE = np.arange(8 << 20, dtype=np.float32).reshape(-1, 256)


@pytest.fixture(scope="module")
def contents():
    ids = parameter(np.int64, [2], "ids")
    return compile_program(load_source(Graph((ids,), (p.gather(TABLE, ids),))))


def resident_bytes(path):
    mappings = [text.split() for text in MAPPINGS.read_text().split(str(path))[1:]]
    assert mappings
    return sum(1024 * int(fields[fields.index("Rss:") + 1]) for fields in mappings)


@pytest.mark.skipif(not MAPPINGS.exists(), reason="only Linux lists a mapping's pages")
@pytest.mark.parametrize("checked", [True, False])
def test_the_unused_rows_of_an_embedding_table_are_not_resident(contents, tmp_path, checked):
    (path := tmp_path / "table.eflow").write_bytes(contents)
    model = Interpreter(Model(path, check_weights=checked))
    np.testing.assert_array_equal(model(np.array([5, 20_000])), TABLE[[5, 20_000]])
    assert resident_bytes(path) < TABLE.nbytes / 4


@pytest.mark.parametrize("place", [100_000, 2 << 20, TABLE.nbytes // 2, -33])
def test_damage_in_an_unused_row_is_still_found(contents, tmp_path, place):
    damaged = bytearray(contents)
    damaged[place] ^= 1
    (path := tmp_path / "table.eflow").write_bytes(damaged)
    with pytest.raises(ModelError, match="the weights' checksum is wrong"):
        Interpreter(path)
