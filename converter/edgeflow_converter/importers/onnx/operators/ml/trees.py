"""Trees, forests and boosting: TreeEnsemble, and the two operators that it replaces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.trees import Forest, leaves_reached
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import choose
from edgeflow_converter.importers.onnx.operators.ml.scores import (
    TRANSFORMS,
    best_class,
    both_classes,
    rows,
    transformed,
)
from edgeflow_converter.importers.onnx.operators.ml.splits import Branches, Mode, forest_of
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Array, DType, Value, constant, constant_of

# In the order in which TreeEnsemble numbers them.
_AGGREGATES = {"AVERAGE": np.add, "SUM": np.add, "MIN": np.minimum, "MAX": np.maximum}
_LEAF = -1
_MODES = {"LEAF": _LEAF} | {mode.name: mode.value for mode in Mode if mode != Mode.BRANCH_MEMBER}
_HIT_RATES = "how often a node is reached only helps an engine to order its tests"


@dataclass(frozen=True)
class _Votes:
    """The leaf `leaves[i]` gives `weights[i]` to the target `targets[i]`."""

    leaves: Array
    targets: Array
    weights: Array


def _real_rows(x: Value) -> Value:
    return rows(x, np.float64 if x.dtype == np.float64 else np.float32)


def _reals(listed: Sequence[float], tensor: Value | None, dtype: DType) -> Array:
    """An attribute that is either a list or a tensor."""
    if listed and tensor is not None:
        raise ConversionError("it has the same attribute as a list and as a tensor")
    return np.array(listed if tensor is None else constant_of(tensor), dtype).ravel()


def _indices(listed: Sequence[int], count: int | Array, what: str) -> Array:
    indices = np.array(listed, np.int64)
    if ((indices < 0) | (indices >= count)).any():
        raise ConversionError(f"it refers to a {what} that it does not have")
    return indices


def _scores(x: Value, forest: Forest, votes: _Votes, targets: int, aggregate: str) -> Value:
    """[samples, targets]. A target for which no tree votes gets 0."""
    combine = choose(aggregate, _AGGREGATES, "aggregate_function")
    no_vote = {"MIN": np.inf, "MAX": -np.inf}.get(aggregate, 0)
    table = np.full((forest.leaf_count, targets), no_vote, x.dtype)
    combine.at(table, (votes.leaves, votes.targets), votes.weights)
    by_tree = p.gather(constant(table), leaves_reached(x, forest))
    if combine is np.add:
        total = arrays.reduce(p.reduce_sum, by_tree, 1)
        return total / len(forest.roots) if aggregate == "AVERAGE" else total
    extreme = arrays.reduce(p.reduce_min if aggregate == "MIN" else p.reduce_max, by_tree, 1)
    return p.select(p.equal(extreme, no_vote), 0, extreme)


@handles("ai.onnx.ml.TreeEnsemble", since=5, ignores={"nodes_hitrates": _HIT_RATES})
def tree_ensemble(
    x: Value,
    *,
    tree_roots: Sequence[int],
    nodes_modes: Value,
    nodes_featureids: Sequence[int],
    nodes_splits: Value,
    nodes_truenodeids: Sequence[int],
    nodes_trueleafs: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_falseleafs: Sequence[int],
    leaf_targetids: Sequence[int],
    leaf_weights: Value,
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: Value | None = None,
    membership_values: Value | None = None,
    n_targets: int = 1,
    aggregate_function: int = 1,
    post_transform: int = 0,
) -> Value:
    samples = _real_rows(x)
    leaf_count, branch_count = len(leaf_targetids), len(nodes_featureids)

    def children(ids: Sequence[int], are_leaves: Sequence[int]) -> Array:
        indices = _indices(ids, np.where(are_leaves, leaf_count, branch_count), "node")
        return np.where(are_leaves, indices, leaf_count + indices)

    branches = Branches(
        np.asarray(constant_of(nodes_modes)),
        np.array(nodes_featureids),
        _reals((), nodes_splits, samples.dtype),
        children(nodes_truenodeids, nodes_trueleafs),
        children(nodes_falsenodeids, nodes_falseleafs),
        np.array(nodes_missing_value_tracks_true or [0] * branch_count, bool),
    )
    roots = leaf_count + _indices(tree_roots, branch_count, "node")
    forest = forest_of(branches, roots, leaf_count, _reals((), membership_values, samples.dtype))
    targets = _indices(leaf_targetids, n_targets, "target")
    votes = _Votes(np.arange(leaf_count), targets, _reals((), leaf_weights, samples.dtype))
    aggregate = dict(enumerate(_AGGREGATES))[aggregate_function]
    scores = _scores(samples, forest, votes, n_targets, aggregate)
    return arrays.cast(transformed(scores, dict(enumerate(TRANSFORMS))[post_transform]), x.dtype)


@dataclass(frozen=True)
class _ListedTrees:
    """The older operators list leaves among the branches, and name a node by its tree and id."""

    forest: Forest
    numbers: dict[tuple[int, int], int]

    def leaves(self, trees: Sequence[int], ids: Sequence[int]) -> Array:
        found = [self.numbers.get(key, -1) for key in zip(trees, ids, strict=True)]
        return _indices(found, self.forest.leaf_count, "leaf")


def _listed_trees(
    dtype: DType,
    *,
    nodes_treeids: Sequence[int] = (),
    nodes_nodeids: Sequence[int] = (),
    nodes_modes: Sequence[str] = (),
    nodes_featureids: Sequence[int] = (),
    nodes_values: Sequence[float] = (),
    nodes_values_as_tensor: Value | None = None,
    nodes_truenodeids: Sequence[int] = (),
    nodes_falsenodeids: Sequence[int] = (),
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: Sequence[float] = (),
    nodes_hitrates_as_tensor: Value | None = None,
) -> _ListedTrees:
    modes = np.array([choose(mode, _MODES, "mode") for mode in nodes_modes])
    is_branch = modes != _LEAF
    leaf_count = len(modes) - int(is_branch.sum())
    renumbered = np.where(is_branch, leaf_count + is_branch.cumsum(), (~is_branch).cumsum()) - 1
    keys = zip(nodes_treeids, nodes_nodeids, strict=True)
    numbers = dict(zip(keys, renumbered.tolist(), strict=True))

    def children(ids: Sequence[int]) -> Array:
        found = [numbers.get(key, -1) for key in zip(nodes_treeids, ids, strict=True)]
        return _indices(np.array(found)[is_branch].tolist(), len(modes), "node")

    branches = Branches(
        modes[is_branch],
        np.array(nodes_featureids)[is_branch],
        _reals(nodes_values, nodes_values_as_tensor, dtype)[is_branch],
        children(nodes_truenodeids),
        children(nodes_falsenodeids),
        np.array(nodes_missing_value_tracks_true or [0] * len(modes), bool)[is_branch],
    )
    # A tree's root is the first of its nodes.
    _, firsts = np.unique(nodes_treeids, return_index=True)
    return _ListedTrees(forest_of(branches, renumbered[firsts], leaf_count), numbers)


_LISTED_IGNORES = dict.fromkeys(["nodes_hitrates", "nodes_hitrates_as_tensor"], _HIT_RATES)


@handles("ai.onnx.ml.TreeEnsembleRegressor", passes_to=[_listed_trees], ignores=_LISTED_IGNORES)
def tree_ensemble_regressor(
    x: Value,
    *,
    target_treeids: Sequence[int] = (),
    target_nodeids: Sequence[int] = (),
    target_ids: Sequence[int] = (),
    target_weights: Sequence[float] = (),
    target_weights_as_tensor: Value | None = None,
    base_values: Sequence[float] = (),
    base_values_as_tensor: Value | None = None,
    n_targets: int = 1,
    aggregate_function: str = "SUM",
    post_transform: str = "NONE",
    **nodes: Any,
) -> Value:
    x = _real_rows(x)
    trees = _listed_trees(x.dtype, **nodes)
    votes = _Votes(
        trees.leaves(target_treeids, target_nodeids),
        _indices(target_ids, n_targets, "target"),
        _reals(target_weights, target_weights_as_tensor, x.dtype),
    )
    scores = _scores(x, trees.forest, votes, n_targets, aggregate_function)
    base = _reals(base_values, base_values_as_tensor, x.dtype)
    scores = scores + base if base.size else scores
    return arrays.cast(transformed(scores, post_transform), np.float32)


@handles("ai.onnx.ml.TreeEnsembleClassifier", passes_to=[_listed_trees], ignores=_LISTED_IGNORES)
def tree_ensemble_classifier(
    x: Value,
    *,
    classlabels_int64s: Sequence[int] = (),
    class_treeids: Sequence[int] = (),
    class_nodeids: Sequence[int] = (),
    class_ids: Sequence[int] = (),
    class_weights: Sequence[float] = (),
    class_weights_as_tensor: Value | None = None,
    base_values: Sequence[float] = (),
    base_values_as_tensor: Value | None = None,
    post_transform: str = "NONE",
    **nodes: Any,
) -> tuple[Value, Value]:
    x, count = _real_rows(x), len(classlabels_int64s)
    trees = _listed_trees(x.dtype, **nodes)
    classes = _indices(class_ids, count, "class")
    weights = _reals(class_weights, class_weights_as_tensor, x.dtype)
    base = _reals(base_values, base_values_as_tensor, x.dtype)
    # Of two classes, exporters score only the second, whichever id they give it.
    has_one_score = count == 2 and len(set(class_ids)) == 1
    if has_one_score:
        base = base[classes[:1]] if len(base) == 2 else base
        classes, count = np.zeros_like(classes), 1
    votes = _Votes(trees.leaves(class_treeids, class_nodeids), classes, weights)
    scores = _scores(x, trees.forest, votes, count, "SUM")
    scores = scores + base if base.size else scores
    if has_one_score:
        is_probability = post_transform in ("NONE", "PROBIT") and bool((weights >= 0).all())
        scores = both_classes(scores, is_probability=is_probability)
    label = best_class(scores, classlabels_int64s)
    return label, arrays.cast(transformed(scores, post_transform), np.float32)
