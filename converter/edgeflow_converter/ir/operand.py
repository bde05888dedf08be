"""The protocol that graph values and the trainer's tensors share, with Python's operators."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from edgeflow_converter.ir.dims import Shape
from edgeflow_converter.ir.primitive import TABLE, Primitive
from edgeflow_converter.ir.types import Array, DType

if TYPE_CHECKING:
    from edgeflow_converter.ir.graph import Graph


# For functions that give what they take: Values to an importer, Tensors to the trainer.
AnyOperand = TypeVar("AnyOperand", bound="Operand")


def _operator(name: str, *, swapped: bool = False) -> Callable[[AnyOperand, object], AnyOperand]:
    def method(self: AnyOperand, other: object) -> AnyOperand:
        operands = (other, self) if swapped else (self, other)
        return TABLE[name].apply(*operands)[0]

    return method


class Operand:
    """Anything that primitives apply to. `==` is identity: use `primitives.equal` for elements.

    `/` and `%` are the primitives `divide` and `remainder`, which truncate on integers as C does.
    """

    __slots__ = ()
    __array_ufunc__: ClassVar[Any] = None  # makes `array + operand` reach __radd__
    priority: ClassVar[int] = 0

    @property
    def dtype(self) -> DType:
        raise NotImplementedError

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    @property
    def contents(self) -> Array | None:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @classmethod
    def bind(
        cls, primitive: Primitive, operands: Sequence[Any], attributes: Mapping[str, Any]
    ) -> tuple[Self, ...]:
        """Apply a primitive to operands: None, arrays, or Operands of this or a lower priority."""
        raise NotImplementedError

    @classmethod
    def trace(
        cls, function: Callable[..., Sequence[Any]], parameters: Sequence[Any]
    ) -> tuple[Graph, list[Any]]:
        """Record `function` on new operands of the TensorTypes `parameters`, for control flow.

        Gives a graph, and the outer operands that it used. Those are its inputs after `parameters`.
        """
        raise NotImplementedError

    __add__ = _operator("add")
    __radd__ = _operator("add", swapped=True)
    __sub__ = _operator("subtract")
    __rsub__ = _operator("subtract", swapped=True)
    __mul__ = _operator("multiply")
    __rmul__ = _operator("multiply", swapped=True)
    __truediv__ = _operator("divide")
    __rtruediv__ = _operator("divide", swapped=True)
    __mod__ = _operator("remainder")
    __rmod__ = _operator("remainder", swapped=True)
    __pow__ = _operator("power")
    __rpow__ = _operator("power", swapped=True)
    __and__ = _operator("bitwise_and")
    __rand__ = _operator("bitwise_and", swapped=True)
    __or__ = _operator("bitwise_or")
    __ror__ = _operator("bitwise_or", swapped=True)
    __xor__ = _operator("bitwise_xor")
    __rxor__ = _operator("bitwise_xor", swapped=True)
    __lt__ = _operator("less")
    __gt__ = _operator("less", swapped=True)
    __le__ = _operator("less_equal")
    __ge__ = _operator("less_equal", swapped=True)
    __matmul__ = _operator("matmul")
    __rmatmul__ = _operator("matmul", swapped=True)

    def __neg__(self) -> Self:
        return TABLE["negate"].apply(self)[0]

    def __abs__(self) -> Self:
        return TABLE["absolute"].apply(self)[0]

    def __invert__(self) -> Self:
        return TABLE["bitwise_not"].apply(self)[0]
