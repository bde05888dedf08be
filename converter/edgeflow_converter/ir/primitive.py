"""What a primitive is: a name and an opcode, with its rules beside them."""

# A call gives a Value only where no operand says otherwise, which overloads cannot express.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar, overload

import numpy as np

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir.types import DTYPES, FLOAT32, MAX_RANK, Array, DType, TensorType, Typed

if TYPE_CHECKING:
    from edgeflow_converter.ir.value import Value

TABLE: dict[str, Primitive] = {}

Result = TypeVar("Result")
_Result_co = TypeVar("_Result_co", covariant=True)


class Binds(Protocol[_Result_co]):
    """An `Operand`, seen by what a primitive gives for it: a Value for a Value, and so on."""

    @classmethod
    def bind(
        cls, primitive: Primitive, operands: Sequence[Any], attributes: Mapping[str, Any]
    ) -> tuple[_Result_co, ...]: ...


@dataclass(eq=False, repr=False)
class Primitive:
    """One operation of the vocabulary that the trainer, the importers and the runtime share.

    `rule` maps typed operands to the results' types, and raises OperandError. Its positional
    parameters are the operands (None leaves an optional one out); its keyword-only parameters are
    the attributes, in the order that a file stores them. `reference` computes it with NumPy.

    A call gives one operand, of the class of those that it was given. See also `MultiResult`.
    """

    multiple: ClassVar[bool] = False
    # What binds a call on plain arrays and numbers. value.py sets it to `Value`.
    default_binder: ClassVar[type[Value]]

    name: str
    opcode: int
    rule: Callable[..., TensorType | tuple[TensorType, ...]]
    reference: Callable[..., Any]
    # The same on object arrays of Dim, for shape arithmetic. None back means "cannot tell".
    symbolic: Callable[..., Any] | None = None
    # The operands that have one dtype. A Python number among them takes that dtype.
    alike: tuple[int, ...] | None = None
    # Each result element depends on the operands' elements at its own (broadcast) place alone.
    elementwise: bool = False
    # Whether constant operands may be replaced by the result.
    foldable: bool = True
    # False where only passes make it, so that it needs no gradient and no XLA rule.
    traced: bool = True

    def __post_init__(self) -> None:
        if self.name in TABLE or any(p.opcode == self.opcode for p in TABLE.values()):
            raise ValueError(f"the name {self.name} or the opcode {self.opcode} is taken")
        TABLE[self.name] = self

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def attributes(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.rule).parameters
        return {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}

    @cached_property
    def operands(self) -> dict[str, int | slice]:
        """Where each named operand is in a node's inputs. A `*parts` takes all that remain."""
        parameters = inspect.signature(self.rule).parameters.values()
        return {
            p.name: slice(place, None) if p.kind is p.VAR_POSITIONAL else place
            for place, p in enumerate(parameters)
            if p.kind is not p.KEYWORD_ONLY
        }

    @cached_property
    def _fixed_operands(self) -> int:
        return sum(isinstance(place, int) for place in self.operands.values())

    def apply(self, *operands: object, **attributes: object) -> tuple[Any, ...]:
        """As a call, but always gives a tuple. It is for code that works on any primitive.

        Takes Operands, arrays and Python numbers. The Operand of highest priority binds.
        """
        padded = [*operands, *[None] * (self._fixed_operands - len(operands))]
        classes: list[Any] = [self.default_binder, *(type(x) for x in padded if hasattr(x, "bind"))]
        binder = max(classes, key=lambda each: each.priority)
        return binder.bind(self, self._typed(padded), self._complete(attributes))

    def _typed(self, operands: list[Any]) -> list[Any]:
        alike = range(len(operands)) if self.alike is None else self.alike
        shared = next((operands[i].dtype for i in alike if _has_dtype(operands[i])), None)
        return [
            x if x is None or hasattr(x, "bind") else as_array(x, shared if i in alike else None)
            for i, x in enumerate(operands)
        ]

    def _complete(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if extra := given.keys() - self.attributes.keys():
            raise TypeError(f"{self.name} has no attribute {', '.join(sorted(extra))}")
        complete = {name: _plain(given.get(name, p.default)) for name, p in self.attributes.items()}
        if missing := [name for name, x in complete.items() if x is inspect.Parameter.empty]:
            raise TypeError(f"{self.name} needs the attribute {', '.join(missing)}")
        for name, parameter in self.attributes.items():
            if parameter.annotation == "float":
                complete[name] = float(complete[name])
        if "dtype" in complete:
            complete["dtype"] = np.dtype(given.get("dtype", complete["dtype"]))
        return complete

    def infer(
        self, operands: Sequence[Typed | None], attributes: Mapping[str, Any]
    ) -> tuple[TensorType, ...]:
        """The results' types, or an OperandError that names this primitive and its operands."""
        try:
            results = self.rule(*operands, **attributes)
            results = results if isinstance(results, tuple) else (results,)
            for result in results:
                if len(result.shape) > MAX_RANK or result.dtype not in DTYPES:
                    raise OperandError(f"{result} is not a type of at most {MAX_RANK} axes")
        except OperandError as error:
            described = ", ".join(
                repr(TensorType(x.dtype, x.shape)) for x in operands if x is not None
            )
            raise OperandError(f"{self.name}({described}): {error}") from None
        return results

    def evaluate(
        self, operands: Sequence[Array | None], attributes: Mapping[str, Any]
    ) -> tuple[Array, ...]:
        with np.errstate(all="ignore"):
            results = self.reference(*operands, **attributes)
        return tuple(map(np.asarray, results if self.multiple else (results,)))

    @overload
    def __call__(self, x: Binds[Result], /, *others: object, **attributes: object) -> Result: ...
    @overload
    def __call__(
        self, x: object, y: Binds[Result], /, *others: object, **attributes: object
    ) -> Result: ...
    @overload
    def __call__(self, /, *operands: object, **attributes: object) -> Value: ...
    def __call__(self, /, *operands: Any, **attributes: Any) -> Any:
        return self.apply(*operands, **attributes)[0]


class MultiResult(Primitive):
    """A call gives a tuple, even of one."""

    multiple = True

    @overload  # type: ignore[override]
    def __call__(
        self, x: Binds[Result], /, *others: object, **attributes: object
    ) -> tuple[Result, ...]: ...
    @overload
    def __call__(
        self, x: object, y: Binds[Result], /, *others: object, **attributes: object
    ) -> tuple[Result, ...]: ...
    @overload
    def __call__(self, /, *operands: object, **attributes: object) -> tuple[Value, ...]: ...
    def __call__(self, /, *operands: Any, **attributes: Any) -> Any:
        return self.apply(*operands, **attributes)


def _has_dtype(operand: Any) -> bool:
    return hasattr(operand, "dtype")


def _plain(attribute: Any) -> Any:
    """Attributes are hashable and hold no NumPy scalars."""
    if isinstance(attribute, list | tuple | np.ndarray):
        return tuple(map(_plain, attribute))
    return attribute.item() if isinstance(attribute, np.generic) else attribute


def as_array(value: Any, dtype: DType | None = None) -> Array:
    """Python numbers and lists take `dtype`, else float32, int64 or bool. Arrays keep theirs."""
    array = np.asarray(value)
    if _has_dtype(value):
        return array
    if dtype is None:
        return array.astype(
            np.int64 if not array.size else FLOAT32 if array.dtype.kind == "f" else array.dtype
        )
    if array.dtype.kind == "f" and dtype.kind != "f" and np.any(array != np.trunc(array)):
        raise OperandError(f"{value} is not a value of {dtype.name}")
    with np.errstate(over="ignore"):
        return np.asarray(value, dtype)
