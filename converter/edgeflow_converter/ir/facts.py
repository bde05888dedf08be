"""The terms in which a primitive's entry describes it to the passes, the writer and the runtime."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import TypeAlias

from edgeflow_converter.ir.types import DTYPES, FLOAT32

EVERY_TYPE = frozenset(DTYPES)
ONLY_FLOAT32 = frozenset({FLOAT32})

# For each axis of an operand, the result's axis that it runs along, or None.
#
# An axis runs along another if slice i of the result is computed from slice i of the operand alone,
# and in the same way for every i. For x[rows, depth] @ weights[depth, columns], x has (0, None).
# An axis that is summed over, cut, padded or broadcast has None, which is always safe to say.
Axes: TypeAlias = tuple[int | None, ...]
# By an operand's name or place. An operand that is not listed has None for every axis.
AxisMap: TypeAlias = Mapping[str, Axes] | Mapping[int, Axes]


class Kind(Enum):
    """The family of a primitive. Passes pick the nodes that they apply to by it."""

    # Arithmetic in which each result comes from the operands' elements at its (broadcast) place.
    ELEMENTWISE = auto()
    # Element by element as well, but only the type changes.
    CAST = auto()
    # Between floats and the integers that stand for them.
    QUANTIZATION = auto()
    # Several elementwise steps that a pass has joined into one node.
    FUSED = auto()
    # Copies elements into another shape or order, and computes nothing.
    MOVEMENT = auto()
    # Reads or writes at coordinates, or picks elements by their values.
    INDEXING = auto()
    # Reads its operand's shape alone.
    SHAPE = auto()
    # Makes a tensor from sizes.
    GENERATOR = auto()
    # Combines all elements along the axes that its operand `axes` lists, which stay with size 1.
    REDUCTION = auto()
    # Mixes elements along some axes, as a softmax does, and treats all the other axes alike.
    ALONG_AXES = auto()
    # Slides a window over images, without weights.
    WINDOW = auto()
    # Slides weights over images.
    CONVOLUTION = auto()
    # Multiplies matrices.
    PRODUCT = auto()
    # Decides what runs: branches, loops and assertions.
    CONTROL = auto()


class IntegerForm(Enum):
    """What the quantizer can make of a float node whose operands are quantized."""

    # Nothing: it computes in float.
    NONE = auto()
    # It picks or moves elements of x, so it runs on their integers with the same scale.
    SAME_SCALE = auto()
    # A pass turns it into an integer op whose result has a scale of its own.
    RESCALED = auto()
    # It is a layer whose `weights` can be stored as integers.
    WEIGHTED = auto()


class Layout(IntEnum):
    """How a file stores a constant. docs/format.md describes each."""

    PLAIN = 0
    PANELS = 1
    INT8_PANELS = 2
    INT4_PANELS = 3


# How many columns of a matrix one panel holds.
PANEL_WIDTH = 16


@dataclass(frozen=True)
class PreferredLayout:
    """What one use of a constant asks for. Unless it is `required`, a plain tensor will do."""

    layout: Layout = Layout.PLAIN
    required: bool = False
    # The use can read the layout, but is better off without it unless another use wants it.
    reluctant: bool = False


PLAIN = PreferredLayout()
