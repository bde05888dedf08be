"""ONNX's seven kinds of branch as the one comparison that a `Forest` makes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from edgeflow_converter.compose.trees import Forest, just_below
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array


class Mode(IntEnum):
    """As TreeEnsemble numbers them. The older operators spell out the names."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6


@dataclass(frozen=True)
class Branches:
    """One entry for each branch. Nodes are numbered as in a `Forest`: leaves first."""

    modes: Array
    features: Array
    values: Array
    if_true: Array
    if_false: Array
    missing_is_true: Array


# A split's feature, threshold, lower and upper child, and whether a NaN goes to the lower one.
_Split = tuple[int, float, int, int, bool]


class _Searches:
    """Tests for equality and membership, as binary searches made of further splits."""

    def __init__(self, branches: Branches, first_node: int) -> None:
        self._branches, self._first_node = branches, first_node
        self.added: list[_Split] = []

    def _node(self, split: _Split) -> int:
        self.added.append(split)
        return self._first_node + len(self.added) - 1

    def search(self, branch: int, members: Array) -> _Split:
        """The first split of a search among sorted members. A NaN ends where `branch` sends it."""
        branches = self._branches
        feature = branches.features[branch]
        found, absent = branches.if_true[branch], branches.if_false[branch]
        nan_is_found = branches.missing_is_true[branch]
        if branches.modes[branch] == Mode.BRANCH_NEQ:
            found, absent, nan_is_found = absent, found, False
        if len(members) > 1:
            lower, upper = np.array_split(members, 2)
            children = (self._node(self.search(branch, half)) for half in (lower, upper))
            return feature, lower[-1], next(children), next(children), False
        if not len(members):
            return feature, np.nan, found, absent, nan_is_found
        not_below = self._node((feature, just_below(members)[0], absent, found, False))
        return feature, members[0], not_below, absent, nan_is_found


def _member_sets(values: Array, count: int) -> list[Array]:
    """Each set ends with a NaN, which the last one may leave out."""
    parts = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
    if len(parts) - (not len(parts[-1])) != count:
        raise ConversionError(f"its membership_values are not {count} sets")
    return [np.unique(part[~np.isnan(part)]) for part in parts[:count]]


def forest_of(
    branches: Branches, roots: Array, leaf_count: int, members: Sequence[float] | Array = ()
) -> Forest:
    modes, values = branches.modes, branches.values
    if not np.isin(modes, list(Mode)).all():
        raise ConversionError("one of its nodes_modes is unknown")
    true_is_lower = np.isin(modes, [Mode.BRANCH_LEQ, Mode.BRANCH_LT])
    excludes_value = np.isin(modes, [Mode.BRANCH_LT, Mode.BRANCH_GTE])
    columns = [
        branches.features.copy(),
        np.where(excludes_value, just_below(values), values),
        np.where(true_is_lower, branches.if_true, branches.if_false),
        np.where(true_is_lower, branches.if_false, branches.if_true),
        true_is_lower == branches.missing_is_true,
    ]
    set_count = np.count_nonzero(modes == Mode.BRANCH_MEMBER)
    sets = iter(_member_sets(np.asarray(members, values.dtype), int(set_count)))
    searches = _Searches(branches, leaf_count + len(modes))
    for branch in np.flatnonzero(modes >= Mode.BRANCH_EQ).tolist():
        is_set = modes[branch] == Mode.BRANCH_MEMBER
        split = searches.search(branch, next(sets) if is_set else values[branch : branch + 1])
        for column, entry in zip(columns, split, strict=True):
            column[branch] = entry
    for place, added in enumerate(zip(*searches.added, strict=True)):
        columns[place] = np.append(columns[place], np.array(added, columns[place].dtype))
    return Forest(leaf_count, roots, *columns)
