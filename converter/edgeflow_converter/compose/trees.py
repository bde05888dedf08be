"""Decision trees, walked side by side: every sample goes down one level of every tree in a step.

The trees are tables, and a step is a few lookups in them. So a run costs as much as the deepest
tree has levels, however many nodes there are.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Array, Value, constant


@dataclass(frozen=True)
class Forest:
    """Nodes are numbered from 0: the leaves, and then the splits. Two splits may share a child.

    Split i sends a sample to `lower[i]` if x[features[i]] <= thresholds[i], and else to `upper[i]`.
    A NaN goes to the upper child too, unless `nan_goes_lower[i]`.
    """

    leaf_count: int
    roots: Array
    features: Array
    thresholds: Array
    lower: Array
    upper: Array
    nan_goes_lower: Array

    def depth(self) -> int:
        nodes = self.roots
        for level in range(len(self.features) + 1):
            splits = nodes[nodes >= self.leaf_count] - self.leaf_count
            if not splits.size:
                return level
            nodes = np.union1d(self.lower[splits], self.upper[splits])
        raise OperandError("a path through one of its trees never reaches a leaf")


def just_below(thresholds: Array) -> Array:
    """The bounds for which `x <= bound` means `x < threshold`. Nothing is below -inf."""
    return np.where(thresholds == -np.inf, np.nan, np.nextafter(thresholds, -np.inf))


def leaves_reached(x: Value, forest: Forest) -> Value:
    """For x of [samples, features], the leaf at which each tree ends, as int32 [samples, trees]."""
    samples, width = arrays.sizes(x)
    needed = int(forest.features.max(initial=-1)) + 1
    if not isinstance(width, int):
        x, width = arrays.take(x, np.arange(needed), 1), needed
    if needed > width or forest.features.min(initial=0) < 0:
        raise OperandError(f"its trees read features that are not among the input's {width}")

    features, thresholds = forest.features, forest.thresholds
    if_passed, if_failed = forest.lower, forest.upper
    if (mirrored := forest.nan_goes_lower).any():
        # A NaN fails any comparison, so these splits ask the opposite question, of -x.
        opposite = np.where(np.isnan(thresholds), np.inf, just_below(-thresholds))
        features = np.where(mirrored, features + width, features)
        thresholds = np.where(mirrored, opposite, thresholds)
        if_passed = np.where(mirrored, forest.upper, forest.lower)
        if_failed = np.where(mirrored, forest.lower, forest.upper)
        x, width = arrays.concatenate([x, -x], 1), 2 * width

    # Both children of a leaf are the leaf itself, so a short path waits for the long ones.
    leaves = np.arange(forest.leaf_count)
    pairs = np.stack([np.append(leaves, if_failed), np.append(leaves, if_passed)], 1)
    children = constant(pairs.ravel(), np.int32)
    feature_of = constant(np.pad(features, (forest.leaf_count, 0)), np.int32)
    threshold_of = constant(np.pad(thresholds, (forest.leaf_count, 0)), x.dtype)

    values = arrays.reshape(x, [samples * width])
    row_starts = arrays.expand_dims(arrays.cast(p.iota(samples) * width, np.int32), 1)
    nodes = constant(forest.roots, np.int32)
    for _ in range(forest.depth()):
        tested = p.gather(values, row_starts + p.gather(feature_of, nodes))
        passed = arrays.cast(tested <= p.gather(threshold_of, nodes), np.int32)
        nodes = p.gather(children, nodes + nodes + passed)
    return arrays.broadcast(nodes, [samples, len(forest.roots)])
