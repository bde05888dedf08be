"""Exporting a module on an example, with the sizes free that can be."""

from __future__ import annotations

import copy
import inspect
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import Parameter
from pathlib import Path

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils import _pytree as pytree

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.exports import Export, leaf_paths, reason_of, tracing
from edgeflow_converter.ir.ports import InputShapes

BATCH = "batch"
# The tracer takes a size of 0 or 1 as fixed.
_SMALLEST_FREE_SIZE = 2


@contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    """In evaluation mode, after which each submodule is in the mode that it was in."""
    modes = {each: each.training for each in module.modules()}
    try:
        # The module of an exported program refuses `eval`.
        if not isinstance(module, torch.fx.GraphModule):
            module.eval()
        yield
    finally:
        if modes[module] and not isinstance(module, torch.fx.GraphModule):
            module.train()
        for each, was_training in modes.items():
            each.training = was_training


@dataclass(frozen=True)
class _Example:
    """The arguments, flattened and named after the parameters of `forward`."""

    leaves: dict[str, object]
    structure: pytree.TreeSpec

    @classmethod
    def of(cls, module: torch.nn.Module, example: object) -> _Example:
        if isinstance(example, Mapping):
            positional, keywords = (), dict(example)
        else:
            positional, keywords = (
                tuple(example) if isinstance(example, tuple | list) else (example,),
                {},
            )
        signature = inspect.signature(module.forward)
        try:
            signature.bind(*positional, **keywords)
        except TypeError as error:
            raise ConversionError(f"the example does not fit its forward: {error}") from None
        parameters = signature.parameters.values()
        stems = [
            x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)
        ]
        stems += [f"input_{place}" for place in range(len(stems), len(positional))]
        leaves, structure = pytree.tree_flatten((positional, keywords))
        names = [
            "_".join(map(str, [first if is_keyword else stems[first], *rest]))  # type: ignore[index]
            for is_keyword, first, *rest in leaf_paths(structure)
        ]
        if len(set(names)) < len(names):
            names = [f"input_{place}" for place in range(len(names))]
        leaves = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in leaves]
        return cls(dict(zip(names, leaves, strict=True)), structure)

    @property
    def tensors(self) -> dict[str, torch.Tensor]:
        return {name: x for name, x in self.leaves.items() if isinstance(x, torch.Tensor)}


def _resized(x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """A new tensor, which repeats the elements of x, so that ids and masks stay valid."""
    x = x.detach()
    for axis, (old, new) in enumerate(zip(x.shape, shape, strict=True)):
        if old != new and old:
            x = x.index_select(axis, torch.arange(new, device=x.device) % old)
    return x.clone(memory_format=torch.contiguous_format) if x.numel() else x.new_zeros(shape)


def _with_named_keywords(
    module: torch.nn.Module, count: int, keywords: Iterable[str]
) -> torch.nn.Module:
    """The module, or a copy whose `forward` names its `count` positional and all other arguments.

    torch.export cannot free the sizes of the tensors that `**kwargs` collects.
    """
    own = inspect.signature(module.forward).parameters
    if all(name in own for name in keywords):
        return module
    twin = copy.copy(module)
    parameters = [
        Parameter(f"input_{place}", Parameter.POSITIONAL_OR_KEYWORD) for place in range(count)
    ]
    parameters += [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in keywords]

    def forward(*positional: object, **named: object) -> object:
        return type(module).forward(twin, *positional, **named)

    forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    twin.forward = forward
    return twin


def _exported(module: torch.nn.Module, example: _Example, shapes: InputShapes) -> Export:
    """An axis that `shapes` gives no number is free, if the module allows that."""
    leaves, free_axes = dict(example.leaves), torch.export.ShapesCollection()
    example_sizes: dict[str, int] = {}
    for name, x in example.tensors.items():
        sizes, free = [], {}
        for axis, wanted in enumerate(shapes.get(name, x.shape)):
            if isinstance(wanted, str | None) or wanted < 0:
                size = max(x.shape[axis], _SMALLEST_FREE_SIZE)
                wanted = example_sizes.setdefault(wanted, size) if isinstance(wanted, str) else size
                free[axis] = torch.export.Dim.AUTO
            sizes.append(wanted)
        leaves[name] = _resized(x, sizes)
        if free:
            free_axes[leaves[name]] = free
    positional, keywords = pytree.tree_unflatten(leaves.values(), example.structure)
    try:
        with tracing(), evaluating(module), torch.no_grad():
            traced = _with_named_keywords(module, len(positional), keywords)
            program = torch.export.export(traced, positional, keywords, dynamic_shapes=free_axes)  # type: ignore[arg-type]
    except Exception as error:  # the module's own code may raise anything
        raise ConversionError(_why_not_exported(error)) from error
    return Export.of(program, list(leaves))


def _why_not_exported(error: Exception) -> str:
    own_folders = Path(torch.__file__).parent, Path(__file__).parent
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.line and not any(map(Path(frame.filename).is_relative_to, own_folders))
    ]
    cause = f"{type(error).__name__}: {reason_of(error)}"
    if isinstance(error, GuardOnDataDependentSymNode):
        cause = "its Python code depends on a tensor's values. Write a branch with torch.cond"
    place = f"\n  {frames[-1].filename}:{frames[-1].lineno}: {frames[-1].line}" if frames else ""
    return f"torch.export cannot trace it: {cause}{place}"


def _require_fitting(shapes: InputShapes, tensors: Mapping[str, torch.Tensor]) -> None:
    for name, shape in shapes.items():
        if name not in tensors:
            listed = ", ".join(f'"{each}"' for each in tensors)
            raise ConversionError(f'the model has no input "{name}"; it has {listed}')
        if len(shape) != tensors[name].ndim:
            raise ConversionError(
                f'the example of "{name}" has the shape {list(tensors[name].shape)}, '
                f"not {list(shape)}"
            )


def _fixed_axis(export: Export, shapes: InputShapes) -> str | None:
    """Describes the first axis that has a name in `shapes`, and that the trace fixed."""
    for name, shape in shapes.items():
        for axis, (wanted, traced) in enumerate(zip(shape, export.inputs[name].shape, strict=True)):  # type: ignore[attr-defined]
            if isinstance(wanted, str) and str(traced).isdigit():
                return (
                    f'"{wanted}" cannot be free: its code fixes axis {axis} of "{name}" to {traced}'
                )
    return None


def _with_free_batch(
    module: torch.nn.Module, example: _Example, shapes: InputShapes
) -> Export | None:
    """The batch is the first axis of the first tensor, and of those others that have its size."""
    tensors = {name: x for name, x in example.tensors.items() if x.ndim}
    batch = next(map(len, tensors.values()), None)
    batched = [name for name, x in tensors.items() if len(x) == batch and name not in shapes]
    # A table or a mask may have that size by chance.
    for names in [batched, batched[:1]][: len(batched)]:
        batches = {name: (BATCH, *tensors[name].shape[1:]) for name in names}
        try:
            export = _exported(module, example, {**shapes, **batches})
        except ConversionError:
            continue
        if _fixed_axis(export, batches) is None:
            symbol = str(export.inputs[names[0]].shape[0])  # type: ignore[attr-defined]
            return replace(export, size_names={symbol: BATCH})
    return None


def export_module(module: torch.nn.Module, example: object, shapes: InputShapes) -> Export:
    """An input that `shapes` leaves out has its example's sizes, but for a free batch."""
    if isinstance(module, torch.jit.ScriptModule):
        raise ConversionError("torch.export does not take TorchScript. Give the Python module")
    # torch.compile wraps a module in one that hides its parameters' names.
    module = getattr(module, "_orig_mod", module)
    flat = _Example.of(module, example)
    _require_fitting(shapes, flat.tensors)
    export = _with_free_batch(module, flat, shapes) or _exported(module, flat, shapes)
    if problem := _fixed_axis(export, shapes):
        raise ConversionError(problem)

    def call(leaves: list[object], state: dict[str, torch.Tensor]) -> list[object]:
        positional, keywords = pytree.tree_unflatten(leaves, flat.structure)
        with evaluating(module):
            return pytree.tree_leaves(
                torch.func.functional_call(module, state, positional, keywords)
            )

    return replace(export, call=call)
