"""The corners of ai.onnx.ml that scikit-learn's exports do not reach, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgeflow_converter import ConversionError
from support.onnx_models import assert_matches_peer, converted, noise, peer_outputs

SPECIAL = np.array([-np.inf, -1, 0, 0.5, 1, 2, 3, 7, np.inf, np.nan], np.float32)[:, None]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def one_node(name, *inputs, outputs=("y",), opset=3, **attributes):
    ports = [
        helper.make_tensor_value_info(f"x{i}", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for i, x in enumerate(inputs)
    ]
    node = helper.make_node(name, [x.name for x in ports], outputs, "it", domain="ai.onnx.ml")
    node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
    graph = helper.make_graph(
        [node], name, ports, map(helper.make_empty_tensor_value_info, outputs)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def check(name, *inputs, **attributes):
    assert_matches_peer(one_node(name, *inputs, **attributes), inputs)


def stumps(modes, value=1.0, missing=0, **changes):
    """A tree of one branch for each mode, whose true side gives 1 to a target of its own."""
    trees = range(len(modes))
    return {
        "nodes_treeids": np.repeat(trees, 3).tolist(),
        "nodes_nodeids": [0, 1, 2] * len(modes),
        "nodes_modes": [each for mode in modes for each in (mode, "LEAF", "LEAF")],
        "nodes_featureids": [0, 0, 0] * len(modes),
        "nodes_values": [value, 0.0, 0.0] * len(modes),
        "nodes_truenodeids": [1, 0, 0] * len(modes),
        "nodes_falsenodeids": [2, 0, 0] * len(modes),
        "nodes_missing_value_tracks_true": [missing, 0, 0] * len(modes),
        "target_treeids": np.repeat(trees, 2).tolist(),
        "target_nodeids": [1, 2] * len(modes),
        "target_ids": np.repeat(trees, 2).tolist(),
        "target_weights": [1.0, -2.0] * len(modes),
        "n_targets": len(modes),
    } | changes


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("value", [1.0, 0.0, -np.inf, np.inf])
def test_every_comparison_at_its_threshold_and_on_missing_values(value, missing):
    check("TreeEnsembleRegressor", SPECIAL, **stumps(MODES, value, missing))


@pytest.mark.parametrize("aggregate", ["AVERAGE", "MIN", "MAX"])
def test_trees_are_aggregated(aggregate):
    attributes = stumps(MODES[:3], target_ids=[0, 0, 0, 1, 1, 0], aggregate_function=aggregate)
    check("TreeEnsembleRegressor", SPECIAL, **attributes)
    # ONNX Runtime leaves out the base value of a target without a vote; ONNX's reference does not.
    model = one_node("TreeEnsembleRegressor", SPECIAL, base_values=[0.5, 1.0, 2.0], **attributes)
    plain = peer_outputs(one_node("TreeEnsembleRegressor", SPECIAL, **attributes), SPECIAL)
    np.testing.assert_allclose(converted(model)(SPECIAL)[0], plain[0] + [0.5, 1, 2], atol=1e-6)


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_newer_ensemble_tests_membership(dtype, missing):
    def tensor(values, dtype=dtype):
        return numpy_helper.from_array(np.array(values, dtype))

    check(
        "TreeEnsemble",
        SPECIAL.astype(dtype),
        opset=5,
        n_targets=2,
        tree_roots=[0, 2],
        nodes_modes=tensor([6, 1, 6], np.uint8),
        nodes_featureids=[0, 0, 0],
        nodes_splits=tensor([0, 2, 0]),
        nodes_truenodeids=[1, 0, 3],
        nodes_trueleafs=[0, 1, 1],
        nodes_falsenodeids=[2, 1, 4],
        nodes_falseleafs=[1, 1, 1],
        nodes_missing_value_tracks_true=[missing] * 3,
        membership_values=tensor([7, 0.5, 2, np.nan, -1, 3, np.nan]),
        leaf_targetids=[0, 1, 0, 1, 0],
        leaf_weights=tensor([1, 2, 4, 8, 16]),
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "never reaches a leaf"),
        ({"nodes_truenodeids": [9, 0, 0]}, "a node that it does not have"),
        ({"nodes_featureids": [1, 0, 0]}, "features that are not among the input's 1"),
        ({"target_ids": [0, -1]}, "a target that it does not have"),
        ({"nodes_modes": ["BRANCH_NEAR", "LEAF", "LEAF"]}, "BRANCH_NEAR"),
    ],
)
def test_a_damaged_tree_is_refused(changes, message):
    with pytest.raises(ConversionError, match=message):
        converted(one_node("TreeEnsembleRegressor", SPECIAL, **stumps(MODES[:1], **changes)))


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"])
def test_scores_are_transformed(transform):
    x = np.array([[0.1, 0.7, 0.4], [0.9, 0.0 if "ZERO" in transform else 0.2, 0.3]], np.float32)
    identity = np.eye(3).ravel().tolist()
    check("LinearRegressor", x, coefficients=identity, targets=3, post_transform=transform)


def test_one_row_of_coefficients_separates_two_classes():
    attributes = {"coefficients": [1.0, -2.0], "intercepts": [0.1], "classlabels_ints": [4, 9]}
    check("LinearClassifier", noise(9, 2), outputs=("label", "scores"), **attributes)


@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_a_row_of_zeros_is_not_normalized(norm):
    check("Normalizer", np.array([[0, 0], [3, -4], [-1, -2]], np.float32), norm=norm)


def test_features_are_encoded_and_joined():
    whole = np.array([[1, 5], [7, -1]])
    check("LabelEncoder", whole, keys_int64s=[7, 1], values_floats=[0.5, 2.0], default_float=9.0)
    check("LabelEncoder", SPECIAL, opset=4, keys_floats=[np.nan, 2.0], values_int64s=[5, 6])
    check("Imputer", whole, imputed_value_int64s=[8, 9], replaced_value_int64=-1)
    check("OneHotEncoder", whole, cats_int64s=[5, 1])
    check("FeatureVectorizer", noise(2, 3), noise(2, 1), inputdimensions=[2, 3])
    check("ArrayFeatureExtractor", noise(8), whole % 8)


def test_an_unknown_category_fails_the_run_where_the_model_says_so():
    run = converted(one_node("OneHotEncoder", np.array([1]), cats_int64s=[5, 1], zeros=0))
    assert run(np.array([1]))[0].tolist() == [[0, 1]]
    with pytest.raises(Exception, match="none of the encoder's categories"):
        run(np.array([2]))


def test_a_newer_opset_is_refused():
    with pytest.raises(ConversionError, match=r"opset of ai\.onnx\.ml is 6"):
        converted(one_node("Binarizer", SPECIAL, opset=6))


def test_strings_are_only_names_of_classes():
    with pytest.raises(ConversionError, match="OneHotEncoder with cats_strings"):
        converted(one_node("OneHotEncoder", np.array([1]), cats_strings=["a"]))
    attributes = {"coefficients": [1.0, 2.0], "classlabels_strings": ["10", "20"]}
    model = one_node("LinearClassifier", noise(1, 1), outputs=("label", "scores"), **attributes)
    model.graph.node.append(helper.make_node("Cast", ["label"], ["parsed"], to=TensorProto.INT64))
    model.graph.output[0].name = "parsed"
    with pytest.raises(ConversionError, match="computes on strings"):
        converted(model)
