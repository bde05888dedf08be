"""Operators that move elements give what LiteRT gives."""

import numpy as np
import pytest

from support.tflite_models import (
    assert_close,
    check,
    given,
    noise,
    on_edgeflow,
    one_operator,
    options,
    result,
)

each = pytest.mark.parametrize
X = noise(2, 4, 6, 8)
ROWS = noise(5, 3)


@pytest.fixture(params=["fixed", "free"])
def x(request):
    return given(X, free=(0, 1, 2) if request.param == "free" else ())


def test_changes_of_shape(x):
    check("RESHAPE", [x, [-1, 8]])
    check("RESHAPE", [x, given([4, -1])])
    check("RESHAPE", [x], options("Reshape", newShape=[8, -1]))
    check("EXPAND_DIMS", [x, np.int32(-2)])
    check("TRANSPOSE", [x, [2, 0, 3, 1]])
    check("SHAPE", [x], options("Shape", outType=2), [result("int32")])
    check("RANK", [x], None, [result("int32")])
    check("SQUEEZE", [given(noise(1, 3, 1))], options("Squeeze"))
    check("SQUEEZE", [given(noise(1, 3, 1))], options("Squeeze", squeezeDims=[-1]))


def test_joining_and_splitting(x):
    check("CONCATENATION", [x, given(X[:, :1])], options("Concatenation", axis=-3))
    check("PACK", [x, given(-X)], options("Pack", valuesCount=2, axis=1))
    check("UNPACK", [x], options("Unpack", num=4, axis=1), [result()] * 4)
    check("SPLIT", [np.int32(2), x], options("Split", numSplits=3), [result()] * 3)
    for sizes in [1, -1, 2], given([1, -1, 2]):
        check("SPLIT_V", [x, sizes, np.int32(2)], options("SplitV", numSplits=3), [result()] * 3)


def test_padding_and_repeating(x):
    amounts = [[0, 0], [1, 2], [3, 0], [0, 1]]
    check("PAD", [x, amounts])
    check("PADV2", [x, given(amounts), [2.5]])
    for mode in 0, 1:
        check("MIRROR_PAD", [x, amounts], options("MirrorPad", mode=mode))
    check("TILE", [x, [2, 1, 3, 1]])
    check("REVERSE_V2", [x, [1]])
    check("BROADCAST_TO", [given(noise(3, 1)), [2, 3, 4]])
    check("BROADCAST_ARGS", [given([3, 1]), given([2, 1, 4])], None, [result("int32")])
    check("FILL", [given([2, 3]), np.float32(7)])


@each("bounds", [(1, 8, 3), (8, 1, -2), (2, 3, 5), (0.5, 2.0, 0.4)])
def test_ranges(bounds):
    operands = [given(bound) for bound in bounds]
    check("RANGE", operands, None, [result(operands[0].type)])


def test_space_depth_and_batch(x):
    check("SPACE_TO_DEPTH", [x], options("SpaceToDepth", blockSize=2))
    check("DEPTH_TO_SPACE", [x], options("DepthToSpace", blockSize=2))
    check("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [0, 3]]])
    check("SPACE_TO_BATCH_ND", [given(X[0]), [2], [[1, 1]]])
    check("BATCH_TO_SPACE_ND", [given(noise(12, 2, 3, 2)), [2, 3], [[1, 0], [2, 1]]])


@each(
    "index",
    [
        np.s_[0:2, 1:3, -5:99:2, 7:0:-3],
        np.s_[1:, :2:-1],
        np.s_[:, ::-2],
        np.s_[-1, 0:3, 2],
        np.s_[0:1, ..., 1:5:2],
        np.s_[..., None, 3],
        np.s_[1, None, 1:3],
        np.s_[0:2, 3:1],
    ],
)
def test_strided_slices_mean_what_numpys_do(x, index):
    spans = [i if isinstance(i, slice) else slice(i if type(i) is int else 0, 0) for i in index]
    begin, end, strides = np.int32([(s.start or 0, s.stop or 0, s.step or 1) for s in spans]).T
    flags = {
        "beginMask": [s.start is None for s in spans],
        "endMask": [s.stop is None for s in spans],
        "ellipsisMask": [i is ... for i in index],
        "newAxisMask": [i is None for i in index],
        "shrinkAxisMask": [type(i) is int for i in index],
    }
    masks = {name: sum(bit << i for i, bit in enumerate(bits)) for name, bits in flags.items()}
    for bounds in (begin, end), (given(begin), given(end)):
        model = one_operator(
            "STRIDED_SLICE", [x, *bounds, strides], options("StridedSlice", **masks)
        )
        assert_close(on_edgeflow(bytes(model), model.main.samples), [X[index]], 0)


def test_a_strided_slices_end_may_count_from_its_start(x):
    bounds = [0, 1, 2, 3], [1, 2, 2, 2], [1, 1, 1, 1]
    check("STRIDED_SLICE", [x, *bounds], options("StridedSlice", offset=True))


def test_slices_and_updates(x):
    check("SLICE", [x, [1, 0, 2, 3], [1, -1, 3, 2]])
    check("SLICE", [x, given([1, 0, 2, 3]), given([1, -1, 3, -1])])
    for starts in [0, 1, 2, 0], [1, 9, -3, 0]:
        check("DYNAMIC_UPDATE_SLICE", [x, noise(2, 2, 3, 8), given(starts)])


@each(("axis", "batch_dims"), [(0, 0), (-1, 0), (1, 1), (2, 1), (3, 2), (3, -1)])
def test_gathers(x, axis, batch_dims):
    indices = (noise(2, 4, 3) > 0).astype(np.int32)
    check("GATHER", [x, given(indices)], options("Gather", axis=axis, batchDims=batch_dims))


def test_lookups_and_scatters(x):
    check("GATHER_ND", [x, given([[1, 3], [0, 0]])])
    check("EMBEDDING_LOOKUP", [given([4, 0, 4]), ROWS])
    check("SCATTER_ND", [given([[1], [3], [1], [0], [3]]), given(ROWS), [6, 3]])
    settings = options("SparseToDense")
    check("SPARSE_TO_DENSE", [given([[0, 1], [2, 2]]), [3, 4], [5.0, 6.0], np.float32(1)], settings)
    check("SPARSE_TO_DENSE", [given([0, 2]), [4], np.float32(5), np.float32(1)], settings)
    check("SEGMENT_SUM", [given(ROWS), given([0, 0, 1, 2, 2])])
    for axis in -1, 0:
        operands = [given([[0, -1], [2, 5]]), np.int32(3), np.float32(4), np.float32(1)]
        check("ONE_HOT", operands, options("OneHot", axis=axis))


@each("kind", ["SUM", "PROD", "MAX", "MIN"])
def test_unsorted_segments_drop_negative_ids(kind):
    check(f"UNSORTED_SEGMENT_{kind}", [given(ROWS), given([2, 0, -1, 2, 0]), np.int32(4)])


def test_diagonals_and_sequences(x):
    check("MATRIX_DIAG", [given(ROWS)])
    check("MATRIX_SET_DIAG", [given(noise(2, 5, 3)), given(noise(2, 3))])
    check("MATRIX_SET_DIAG", [given(noise(2, 3, 5)), given(noise(2, 3))])
    check("REVERSE_SEQUENCE", [x, given([3, 5])], options("ReverseSequence", seqDim=2, batchDim=0))
