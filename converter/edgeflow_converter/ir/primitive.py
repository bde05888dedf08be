"""What a primitive is: one entry that states all that other code needs to know of an op."""

# A call gives a Value only where no operand says otherwise, which overloads cannot express.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

import numpy as np

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir.facts import AxisMap, IntegerForm, Kind, PreferredLayout
from edgeflow_converter.ir.signature import (
    NO_DEFAULT,
    AttributeSpec,
    Choice,
    OperandSpec,
    read_signature,
)
from edgeflow_converter.ir.types import DTYPES, FLOAT32, MAX_RANK, Array, DType, TensorType, Typed

if TYPE_CHECKING:
    from edgeflow_converter.ir.operand import Operand
    from edgeflow_converter.ir.value import Node, Value

TABLE: dict[str, Primitive] = {}

Result = TypeVar("Result", bound="Operand")


@dataclass(eq=False, repr=False)
class Primitive:
    """One operation of the vocabulary that the trainer, the importers and the runtime share.

    `rule` maps typed operands to the results' types, and raises OperandError. Its positional
    parameters are the operands (None leaves an optional one out); its keyword-only parameters are
    the attributes, in the order that a file stores them: see signature.py. `reference` computes it
    with NumPy. The facts after those have no defaults, so an entry that lacks one fails at import.

    A call gives one operand, of the class of those that it was given. See also `MultiResult`.
    """

    multiple: ClassVar[bool] = False
    # What binds a call on plain arrays and numbers. value.py sets it to `Value`.
    default_binder: ClassVar[type[Value]]

    name: str
    opcode: int
    rule: Callable[..., TensorType | tuple[TensorType, ...]]
    reference: Callable[..., Any]

    _: KW_ONLY
    kind: Kind
    # Which axes of a node's operands run along which axes of its results.
    axes: Callable[[Node], AxisMap]
    # The types of the first operand that the runtime has kernels for. Where the rule allows others,
    # float16 is computed in float32, and the rest through `formula`.
    native_dtypes: frozenset[DType]
    # Whether the reference gives the runtime's very bits for floats, on any processor.
    numpy_exact: bool
    integer_form: IntegerForm
    # For each operand that the runtime can read in another layout, the one that a node prefers.
    layouts: Mapping[str, Callable[[Node], PreferredLayout]]
    # The operands whose memory the first result may take over, if nothing else needs them.
    in_place: tuple[str, ...]

    # The same function of Operands, made of other primitives. The gradient, XLA, ONNX export and
    # the types that are not native use it unless they have a rule of their own.
    formula: Callable[..., Any] | None = None
    # The same on object arrays of Dim, for shape arithmetic. None back means "cannot tell".
    symbolic: Callable[..., Any] | None = None
    # The operands that have one dtype. A Python number among them takes that dtype.
    alike: tuple[int, ...] | None = None
    # Whether constant operands may be replaced by the result.
    foldable: bool = True
    # Whether the runtime's elementwise float32 kernel has it, so that it can be a step of
    # `fused_elementwise`; and the version of that op from which it can.
    fusible: bool = False
    fusible_since: int = 1
    # False where only passes make it, so that it needs no gradient and no XLA rule.
    traced: bool = True

    def __post_init__(self) -> None:
        if self.name in TABLE or any(p.opcode == self.opcode for p in TABLE.values()):
            raise ValueError(f"the name {self.name} or the opcode {self.opcode} is taken")
        if unknown := {*self.layouts, *self.in_place} - self.operands.keys():
            raise TypeError(f"{self.name} has no operand {', '.join(sorted(unknown))}")
        TABLE[self.name] = self

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def operands(self) -> dict[str, OperandSpec]:
        return read_signature(self.rule)[0]

    @cached_property
    def attributes(self) -> dict[str, AttributeSpec]:
        return read_signature(self.rule)[1]

    @cached_property
    def fixed_operands(self) -> list[OperandSpec]:
        """All but a last `*parts`."""
        return [spec for spec in self.operands.values() if isinstance(spec.place, int)]

    def place_of(self, operand: str) -> int:
        return list(self.operands).index(operand)

    @property
    def elementwise(self) -> bool:
        return self.kind in (Kind.ELEMENTWISE, Kind.CAST)

    @property
    def latest_version(self) -> int:
        """The highest that any node of it can need."""
        versions = [spec.since for spec in self.fixed_operands]
        for spec in self.attributes.values():
            versions.append(spec.since)
            if issubclass(spec.type, Choice):
                versions += [value.since for value in spec.type]
        return max(versions, default=1)

    def version_needed(self, operands: Sequence[object], attributes: Mapping[str, Any]) -> int:
        """The lowest version of the op that can express this node."""
        given = zip(self.fixed_operands, operands, strict=False)
        versions = [spec.since for spec, operand in given if operand is not None]
        for name, spec in self.attributes.items():
            if spec.since > 1 and attributes[name] != spec.default:
                versions.append(spec.since)
            if issubclass(spec.type, Choice):
                versions.append(spec.type(attributes[name]).since)
        return max(versions, default=1)

    def apply(self, *operands: object, **attributes: object) -> tuple[Any, ...]:
        """As a call, but always gives a tuple. It is for code that works on any primitive.

        Takes Operands, arrays and Python numbers. The Operand of highest priority binds.
        """
        padded = [*operands, *[None] * (len(self.fixed_operands) - len(operands))]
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
        if missing := [name for name, x in complete.items() if x is NO_DEFAULT]:
            raise TypeError(f"{self.name} needs the attribute {', '.join(missing)}")
        for name, spec in self.attributes.items():
            if spec.type is float:
                complete[name] = float(complete[name])
            elif spec.type is np.dtype:
                complete[name] = np.dtype(given.get(name, complete[name]))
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
    def __call__(self, x: Result, /, *others: object, **attributes: object) -> Result: ...
    @overload
    def __call__(
        self, x: object, y: Result, /, *others: object, **attributes: object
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
        self, x: Result, /, *others: object, **attributes: object
    ) -> tuple[Result, ...]: ...
    @overload
    def __call__(
        self, x: object, y: Result, /, *others: object, **attributes: object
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
