"""`element_spec`: the types of a pipeline's elements, with None for each size that may vary."""

from __future__ import annotations

import numpy as np

from edgeflow.core import TensorSpec, nest, random_state
from edgeflow.core.frames import init_scope
from edgeflow.core.shapes import STRING
from edgeflow.data import batching, caching, mapping, nesting, ordering, sources, traced_map
from edgeflow.data.elements import Element, ElementArray, layout_of, leaves_of
from edgeflow.data.stage import Pass, Stage

_UNCHANGING = (
    caching.FileCache, caching.MemoryCache, mapping.Prefetch, ordering.Every, ordering.Filter,
    ordering.Repeat, ordering.Shuffle,
)  # fmt: skip


def specs_of(stage: Stage) -> Element:
    """An element whose leaves are TensorSpecs."""
    if isinstance(stage, _UNCHANGING):
        return specs_of(stage.upstream)
    match stage:
        case sources.Slices(whole=(layout, leaves)):
            return Element(layout, [_spec(x.shape[1:], x) for x in leaves])
        case sources.Generated() if _are_specs(stage.signature):
            layout = layout_of(stage.signature)
            return Element(layout, leaves_of(stage.signature, layout))
        case sources.Zip():
            parts = [specs_of(member) for member in stage.members]
            layout = nest.pack_sequence_as(stage.layout, [part.layout for part in parts])
            return Element(layout, [spec for part in parts for spec in part.leaves])
        case mapping.Declared():
            return stage.specs
        case mapping.Enumerate():
            layout, specs = specs_of(stage.upstream)
            return Element((None, layout), [TensorSpec((), np.int64), *specs])
        case batching.Batch():
            return _batched(stage)
        case batching.Unbatch():
            layout, specs = specs_of(stage.upstream)
            return Element(layout, [TensorSpec(x.shape[1:], x.dtype) for x in specs])
        case ordering.Concatenate():
            return _common([stage.upstream, stage.following])
        case nesting.Mixed():
            return _common(list(stage.members))
        case mapping.Map() if stage.traces is not None:
            return _traced(stage) or _from_first_element(stage)
    return _from_first_element(stage)


def _are_specs(signature: object) -> bool:
    """With ranks, which are otherwise those of the first element."""
    leaves = nest.flatten(signature)
    return all(isinstance(leaf, TensorSpec) and leaf.shape.rank is not None for leaf in leaves)


def _spec(shape: tuple[int | None, ...], like: ElementArray) -> TensorSpec:
    return TensorSpec(shape, STRING if like.dtype.kind in "OSU" else like.dtype)


def _batched(stage: batching.Batch) -> Element:
    layout, specs = specs_of(stage.upstream)
    size = stage.size if stage.drop_remainder else None
    shapes = [spec.shape for spec in specs]
    if isinstance(stage, batching.PaddedBatch) and stage.shapes is not None:
        padded = zip(leaves_of(stage.shapes, layout), shapes, strict=True)
        shapes = [
            own if given is None else [None if n == -1 else n for n in np.ravel(given).tolist()]
            for given, own in padded
        ]
    pairs = zip(shapes, specs, strict=True)
    return Element(layout, [TensorSpec((size, *shape), spec.dtype) for shape, spec in pairs])


def _common(stages: list[Stage]) -> Element:
    parts = [specs_of(stage) for stage in stages]
    merged = []
    for specs in zip(*(part.leaves for part in parts), strict=True):
        axes = zip(*(spec.shape for spec in specs), strict=True)
        sizes = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
        merged.append(TensorSpec(sizes, specs[0].dtype))
    return Element(parts[0].layout, merged)


def _traced(stage: mapping.Map) -> Element | None:
    try:
        with init_scope(), random_state.use_seed(0):
            results = traced_map.recorded(
                stage.captured.function, *specs_of(stage.upstream)
            ).results
    except Exception:  # it is called in Python then, which shows any fault of its own
        return None
    specs = [TensorSpec(spec.shape.as_list(), spec.dtype) for spec in nest.flatten(results)]
    return Element(layout_of(results), specs)


def _from_first_element(stage: Stage) -> Element:
    """Python code may give any sizes, so only the types and ranks are taken."""
    if isinstance(stage, nesting.Window):
        raise TypeError("the elements of `window` are Datasets, which have no element_spec")
    run = Pass({each: (each.seed, 0) for each in stage.all_draws()})
    first = next(stage.elements(run, 0), None)
    if first is None:
        raise ValueError("this Dataset is empty, so the types of its elements are not known")
    return Element(first.layout, [_spec((None,) * x.ndim, x) for x in first.leaves])
