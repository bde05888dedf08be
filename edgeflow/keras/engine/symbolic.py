"""The placeholders that a functional model is wired with, and the calls between them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NoReturn, TypeVar

from edgeflow.core import Tensor, TensorShape, TensorSpec, as_dtype, infer_specs, nest
from edgeflow.core.shapes import STRING
from edgeflow.core.types import DTypeLike
from edgeflow.keras.engine.text_inputs import blank_spec, blank_text

_Layer = TypeVar("_Layer")

# The functions of `keras.ops` behind a placeholder's operators. That module fills this in.
OPERATORS: dict[str, Callable[..., KerasTensor]] = {}


def mask_of(x: object) -> Tensor | None:
    return getattr(x, "_keras_mask", None)


def attach_mask(x: Any, mask: Tensor | None) -> None:
    x._keras_mask = mask


def _operator(name: str, *, swapped: bool = False) -> Callable[..., KerasTensor]:
    def method(self: KerasTensor, *other: object) -> KerasTensor:
        operands = (*other, self) if swapped else (self, *other)
        return OPERATORS[name](*operands)

    return method


class KerasTensor:
    """A shape and a type that stand for what a layer will give. None is a free size."""

    __array_ufunc__ = None

    def __init__(self, shape: Sequence[Any], dtype: DTypeLike = "float32", name: str | None = None):
        self.shape = TensorShape(TensorShape(shape).as_list())
        self.dtype = as_dtype(dtype)
        self.name = name
        self.call: Call[Any] | None = None
        self._keras_mask: KerasTensor | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def spec(self) -> TensorSpec:
        batch = ["batch"] if self.shape and self.shape[0] is None else self.shape[:1]
        return TensorSpec([*batch, *self.shape[1:]], self.dtype, self.name)

    def __repr__(self) -> str:
        return f"KerasTensor(shape={self.shape}, dtype={self.dtype.name}, name={self.name!r})"

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"{self} has no value: pass it to layers or keras.ops, and use other functions in the "
            "`call` of a layer of your own"
        )

    __bool__ = __iter__ = __array__
    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swapped=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swapped=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swapped=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", swapped=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", swapped=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")
    __neg__, __abs__ = _operator("negative"), _operator("absolute")
    __invert__, __getitem__ = _operator("logical_not"), _operator("get_item")


def placeholders_in(structure: object) -> list[KerasTensor]:
    return [leaf for leaf in nest.flatten(structure) if isinstance(leaf, KerasTensor)]


def substituted(structure: object, values: Mapping[KerasTensor, Any]) -> Any:
    return nest.map_structure(lambda x: values[x] if isinstance(x, KerasTensor) else x, structure)


def infer(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The placeholders for a function's results on placeholders. It is traced, not run."""
    given = list(dict.fromkeys(placeholders_in((args, kwargs))))
    masks = [_mask_spec(x) for x in given]
    structure: list[Any] = []

    def traced(tensors: list[Tensor], attached: list[Tensor | None]) -> tuple[Any, Any]:
        for tensor, mask in zip(tensors, attached, strict=True):
            attach_mask(tensor, mask)
        values = {
            x: blank_text(tensor, []) if x.dtype == STRING else tensor
            for x, tensor in zip(given, tensors, strict=True)
        }
        real_args, real_kwargs = substituted((args, kwargs), values)
        structure.append(function(*real_args, **real_kwargs))
        results = nest.flatten(structure[-1])
        return results, [mask_of(y) for y in results]

    specs = [blank_spec(x.spec().shape) if x.dtype == STRING else x.spec() for x in given]
    outputs: list[KerasTensor | None] = []
    for spec, mask in zip(*infer_specs(traced, specs, masks), strict=True):
        output = None if spec is None else KerasTensor(spec.shape, spec.dtype)
        if output is not None and mask is not None:
            output._keras_mask = KerasTensor(mask.shape, mask.dtype)
        outputs.append(output)
    return nest.pack_sequence_as(structure[-1], outputs)


def _mask_spec(x: KerasTensor) -> TensorSpec | None:
    return None if x._keras_mask is None else x._keras_mask.spec()


class Call(Generic[_Layer]):
    """One use of a layer on placeholders."""

    def __init__(self, layer: _Layer, args: Sequence[Any], kwargs: Mapping[str, Any], outputs: Any):
        self.layer = layer
        # A copy, since code that builds a model often goes on appending to a list that it passed.
        self.args, self.kwargs = nest.map_structure(lambda x: x, (args, kwargs))
        self.inputs = placeholders_in((args, kwargs))
        self.outputs = nest.map_structure(lambda x: x, outputs)
