"""Layers that carry states along sequences of [batch, time, features], at any length."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field, fields
from typing import Any, ClassVar, cast

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape, Variable, nest, scan
from edgeflow.core.types import DTypeLike, Structure
from edgeflow.keras.engine.configuration import builtin, is_builtin, resolve
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.layers import cells
from edgeflow_converter.compose import arrays, recurrent


def _each_size(state_size: Structure[int]) -> list[int | TensorShape]:
    """A number of features or a shape for each state."""
    if isinstance(state_size, TensorShape) or not nest.is_nested(state_size):
        return [cast(int | TensorShape, state_size)]
    return [size for item in cast(Sequence[int], state_size) for size in _each_size(item)]


def _where(valid: Tensor, x: Tensor, other: Tensor | float) -> Tensor:
    """`valid` has the leading axes of `x`."""
    return ef.where(arrays.expand_dims(valid, *range(valid.ndim, x.ndim)), x, other)


class _Memory:
    """What a stateful layer carries from batch to batch. These variables are not weights."""

    def __init__(
        self, name: str, batch: int | None, shapes: Sequence[Sequence[int]], dtype: DTypeLike
    ) -> None:
        if batch is None:
            raise ValueError("a stateful layer needs a fixed batch size: Input(batch_size=...)")
        self.states = [
            Variable(np.zeros((batch, *shape), dtype), trainable=False, name=f"{name}/state_{i}")
            for i, shape in enumerate(shapes)
        ]


@builtin
class _Recurrent(Layer):
    """A masked step keeps the states, and repeats the output before it."""

    _: KW_ONLY
    return_sequences: bool = False
    return_state: bool = False
    go_backwards: bool = False
    stateful: bool = False
    unroll: bool = False  # a scan costs no more here, so this changes nothing
    zero_output_for_mask: bool = False

    _takes_integers = False
    _memory = None

    @property
    def _cell(self) -> Any:
        return self.cell  # type: ignore[attr-defined]

    @property
    def state_size(self) -> Sequence[int | TensorShape]:
        return _each_size(self._cell.state_size)

    def build(self, input_shape: Any) -> None:
        if isinstance(input_shape, list):
            input_shape = input_shape[0]
        if len(input_shape) != 3:
            raise ValueError(
                f"{type(self).__name__} takes [batch, time, features], not {input_shape}"
            )
        if not self._cell.built:
            self._cell.build((input_shape[0], input_shape[2]))
        self._build_memory(input_shape[0])

    def _build_memory(self, batch: int | None) -> None:
        if self.stateful:
            shapes = list(map(nest.flatten, self.state_size))
            self._memory = _Memory(self.name, batch, shapes, self.compute_dtype)

    def _has_structured_steps(self, sequences: Structure[Tensor]) -> bool:
        """Whether a step's input is several tensors, or one of more axes than [batch, features]."""
        return False

    @property
    def states(self) -> list[Variable] | None:
        return self._memory.states if self._memory else None

    def _unweighed_variables(self) -> list[Variable]:
        return super()._unweighed_variables() + (self.states or [])

    def reset_state(self) -> None:
        for state in self.states or ():
            state.assign(np.zeros(state.shape, state.dtype))

    reset_states = reset_state

    def get_initial_state(self, batch_size: Any) -> list[Any]:
        if hasattr(self._cell, "get_initial_state"):
            return nest.flatten(self._cell.get_initial_state(batch_size=batch_size))
        shapes = map(nest.flatten, self.state_size)
        return [ef.zeros([batch_size, *shape], self.compute_dtype) for shape in shapes]

    def call(
        self,
        sequences: Any,
        initial_state: Any = None,
        mask: Any = None,
        training: bool | None = False,
    ) -> Tensor | tuple[Tensor, ...]:
        if isinstance(sequences, list | tuple) and not self._has_structured_steps(sequences):
            sequences, *initial_state = sequences  # as Keras 2 stores a call with states
        if initial_state is None:
            batch = arrays.size(nest.flatten(sequences)[0], 0)
            initial_state = self.states or self.get_initial_state(batch)
        initial = [ef.convert_to_tensor(state) for state in nest.flatten(initial_state)]
        if len(initial) != len(self.state_size):
            raise ValueError(f"it has {len(self.state_size)} states, not {len(initial)}")
        x = nest.map_structure(lambda each: arrays.move_axis(each, 1, 0), sequences)
        if (mask := nest.flatten(mask)[0]) is not None:
            mask = arrays.move_axis(ef.cast(mask, ef.bool), 1, 0)
        outputs, last, final = self._recur(x, initial, mask, training)
        for variable, state in zip(self.states or (), final, strict=False):
            variable.assign(state)
        if self.return_sequences:
            last = nest.map_structure(self._as_returned, outputs)
        return (last, *final) if self.return_state else last

    def _as_returned(self, outputs: Tensor) -> Tensor:
        """With the batch first, and the steps in the order in which they were taken."""
        return arrays.move_axis(arrays.flip(outputs, 0) if self.go_backwards else outputs, 0, 1)

    def _recur(
        self, x: Tensor, initial: list[Any], mask: Tensor | None, training: bool | None
    ) -> tuple[Any, Any, Any]:
        """The outputs at their inputs' times, the output of the last step, and the last states."""
        cell, reverse = self._cell, self.go_backwards
        if isinstance(cell, cells._Cell) and type(cell).call is cells._Cell.call:
            projected, step = cell.prepare(x, training)
            outputs, *final = recurrent.recur(step, projected, initial, mask=mask, reverse=reverse)
            if mask is None:
                return outputs, final[0], final
        else:
            outputs, final = self._scan_cell(x, initial, mask, training)
        if mask is not None:
            outputs = nest.map_structure(lambda each: self._masked(each, mask), outputs)
        return outputs, nest.map_structure(lambda y: y[0 if reverse else -1], outputs), final

    def _scan_cell(
        self,
        x: Structure[Tensor],
        initial: list[Tensor],
        mask: Tensor | None,
        training: bool | None,
    ) -> tuple[Structure[Tensor], list[Tensor]]:
        """The outputs at their inputs' times, and the last states."""
        count, traced_outputs = len(initial), []

        def body(*operands: Tensor) -> list[Tensor]:
            before, items = list(operands[:count]), list(operands[count:])
            valid = None if mask is None else items.pop()
            output, after = self._cell(nest.pack_sequence_as(x, items), before, training=training)
            traced_outputs.append(output)
            pairs = zip(nest.flatten(after), before, strict=True)
            states = [new if valid is None else _where(valid, new, old) for new, old in pairs]
            return states + nest.flatten(output)

        scanned = nest.flatten(x) + ([] if mask is None else [mask])
        results = list(scan(body, initial, scanned, reverse=self.go_backwards))
        return nest.pack_sequence_as(traced_outputs[-1], results[count:]), results[:count]

    def _masked(self, outputs: Tensor, valid: Tensor) -> Tensor:
        if self.zero_output_for_mask:
            return _where(valid, outputs, 0.0)

        def hold(previous: Tensor, output: Tensor, is_valid: Tensor) -> list[Any]:
            return [_where(is_valid, output, previous)] * 2

        start = arrays.full(arrays.sizes(outputs)[1:], 0, outputs.dtype)
        return scan(hold, [start], [outputs, valid], reverse=self.go_backwards)[1]

    def compute_mask(self, inputs: Tensor, mask: Any = None) -> Tensor | None:
        return nest.flatten(mask)[0] if self.return_sequences else None


@builtin
class RNN(_Recurrent):
    """Over a cell: a layer with `state_size`, and `call(inputs, states) -> (output, states)`.

    A cell of your own may take and give several tensors, and have TensorShapes as `state_size`.
    """

    cell: Any

    def __post_init__(self) -> None:
        self.cell = (
            resolve(Layer.family, self.cell) if isinstance(self.cell, Mapping) else self.cell
        )
        if isinstance(self.cell, list | tuple):
            self.cell = StackedRNNCells(self.cell)
        if not isinstance(self.cell, Layer) or not hasattr(self.cell, "state_size"):
            raise TypeError("a cell is a layer with a state_size")
        super().__post_init__()

    def _has_structured_steps(self, sequences: Structure[Tensor]) -> bool:
        if is_builtin(type(self.cell)):
            return False
        ranks = [x.ndim for x in nest.flatten(sequences)]
        return min(ranks) >= 3 and (nest.is_nested(sequences) or ranks[0] > 3)

    def _build_for(self, inputs: Structure[Tensor], given: Mapping[str, object]) -> None:
        if self._has_structured_steps(inputs):  # the cell is built by its first step
            with ef.init_scope():
                self._build_memory(nest.flatten(inputs)[0].shape.as_list()[0])
        else:
            super()._build_for(inputs, given)


@builtin
class StackedRNNCells(Layer):
    """Cells that feed one another within a step."""

    cells: Any

    def __post_init__(self) -> None:
        self.cells = [resolve(Layer.family, cell) for cell in self.cells]
        super().__post_init__()

    @property
    def state_size(self) -> list[Any]:
        return [nest.flatten(cell.state_size) for cell in self.cells]

    def call(self, inputs: Tensor, states: Structure[Tensor]) -> tuple[Tensor, Structure[Tensor]]:
        after = []
        by_cell = nest.pack_sequence_as(self.state_size, nest.flatten(states))
        for cell, before in zip(self.cells, by_cell, strict=True):
            inputs, new = cell(inputs, before)
            after.append(new)
        return inputs, after


@builtin
class _WithOwnCell(_Recurrent):
    use_cudnn: Any = field(default="auto", repr=False, kw_only=True)

    _cell_kind: ClassVar[type[cells._Cell]]

    def __post_init__(self) -> None:
        super().__post_init__()
        names = {each.name for each in fields(self._cell_kind)} - {"name", "activity_regularizer"}
        self.cell = self._cell_kind(name=self.name, **{name: getattr(self, name) for name in names})


@builtin
class SimpleRNN(_WithOwnCell, cells._CellOptions):
    """h = activation(x @ kernel + h @ recurrent_kernel + bias)"""

    _cell_kind = cells.SimpleRNNCell


@builtin
class GRU(_WithOwnCell, cells._GRUOptions):
    """The gated recurrent unit of Cho et al. (2014)."""

    _cell_kind = cells.GRUCell


@builtin
class LSTM(_WithOwnCell, cells._LSTMOptions):
    """Long short-term memory. Its states are h and c."""

    _cell_kind = cells.LSTMCell
