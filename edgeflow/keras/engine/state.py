"""Variables as checkpoints see them: arrays by key."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeflow.core import Variable
from edgeflow_converter.ir import Array

_MOST_LISTED = 5


def prefixed(part: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{part}/{key}": array for key, array in arrays.items()}


def within(arrays: Mapping[str, Array], part: str) -> dict[str, Array]:
    """The inverse of `prefixed`, for one of several parts."""
    start = f"{part}/"
    return {key.removeprefix(start): x for key, x in arrays.items() if key.startswith(start)}


def json_array(value: object) -> Array:
    """Plain data as bytes, since a checkpoint holds only arrays."""
    return np.frombuffer(json.dumps(value, default=np.ndarray.tolist).encode(), np.uint8)


def json_value(array: Array) -> Any:
    return json.loads(array.tobytes())


def require_fit(variables: Mapping[str, Variable], arrays: Mapping[str, Array], owner: str) -> None:
    """An error that lists what is missing, what is extra and what has another shape."""
    faults = [f"{key} is missing" for key in variables if key not in arrays]
    faults += [f"{key} is extra" for key in arrays if key not in variables]
    faults += [
        f"{key} has the shape {np.shape(arrays[key])}, not {tuple(variable.shape)}"
        for key, variable in variables.items()
        if key in arrays and np.shape(arrays[key]) != tuple(variable.shape)
    ]
    if len(faults) > _MOST_LISTED:
        faults[_MOST_LISTED:] = [f"and {len(faults) - _MOST_LISTED} more"]
    if faults:
        raise ValueError(f'the values do not fit "{owner}": {"; ".join(faults)}')


def restore(variables: Mapping[str, Variable], arrays: Mapping[str, Array], owner: str) -> None:
    """All of the arrays, or none of them."""
    require_fit(variables, arrays, owner)
    typed = {key: np.asarray(arrays[key], variable.dtype) for key, variable in variables.items()}
    for key, variable in variables.items():
        variable.overwrite(typed[key])


class Checkpointed:
    """What `train.Checkpoint` asks of an object. One that is not built yet restores when it is."""

    name: str
    built = True
    _awaited: Mapping[str, Array] | None = None

    def _keyed_variables(self) -> dict[str, Variable]:
        """By place, since automatic names vary from run to run."""
        raise NotImplementedError

    def checkpoint_state(self) -> dict[str, Array]:
        if self._awaited is not None:
            return dict(self._awaited)
        return {key: variable.fetch().copy() for key, variable in self._keyed_variables().items()}

    def restore_checkpoint_state(self, state: Mapping[str, Array]) -> None:
        if self.built:
            restore(self._keyed_variables(), state, self.name)
        else:
            self._awaited = dict(state)

    def _restore_awaited(self) -> None:
        if self._awaited is not None:
            awaited, self._awaited = self._awaited, None
            self.restore_checkpoint_state(awaited)
