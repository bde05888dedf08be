"""Reading models and weights that we or Keras wrote. No code in a file is ever run."""

from __future__ import annotations

import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow.core import Variable
from edgeflow.core.frames import require_eager
from edgeflow.keras.backend import names_from_the_start
from edgeflow.keras.engine import state, tracking
from edgeflow.keras.engine.configuration import custom_object_scope, overrides
from edgeflow.keras.functional.versions import as_meant
from edgeflow.keras.functional.wiring import make_layer
from edgeflow.keras.saving import container, hooks, layout, vocabularies
from edgeflow.keras.saving.writing import EXTRAS
from edgeflow.keras.training.trainer import Trainer
from edgeflow_converter.importers.downloads import local_source
from edgeflow_converter.ir import Array

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError),
    *(LookupError, TypeError, AttributeError),
)


@contextmanager
def _reading(filepath: str | os.PathLike[str]) -> Iterator[container.Contents]:
    """Whatever is wrong with the contents becomes one ValueError that names the file."""
    path = Path(local_source(filepath))
    try:
        with container.opened(path) as contents:
            yield contents
    except (FileNotFoundError, PermissionError):
        raise
    except (ValueError, *_DAMAGE) as error:
        # A note names the layer that refused its arguments.
        if (notes := getattr(error, "__notes__", ())) or isinstance(error, ValueError):
            cause = "\n".join([str(error), *notes]).replace("\n", "\n  ")
            raise ValueError(f"cannot load {path}: {cause}") from None
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"cannot load {path}: it is damaged or cut short ({cause})") from error


def _arrays(datasets: Mapping[str, Any]) -> dict[str, Any]:
    for key, dataset in datasets.items():
        if dataset.dtype.kind not in "fiub":
            raise ValueError(f"{key} holds {dataset.dtype}, which is not a type of weights here")
    return {key: dataset[()] for key, dataset in datasets.items()}


def _of_fitting_layers(
    weights: Mapping[str, Variable], stored: Mapping[str, Array]
) -> tuple[dict[str, Variable], dict[str, Array]]:
    """Both, without the layers that differ between them in any weight."""

    def layer_of(key: str) -> str:
        return key.rpartition("vars/")[0]

    ours, theirs = ({(k, tuple(x.shape)) for k, x in keyed.items()} for keyed in (weights, stored))
    skipped = {layer_of(key) for key, _ in ours ^ theirs}
    if skipped:
        listed = ", ".join(sorted(path.rstrip("/") or "the model itself" for path in skipped))
        warnings.warn(f"these do not fit the file, and are not loaded: {listed}", stacklevel=5)
    return (
        {key: x for key, x in weights.items() if layer_of(key) not in skipped},
        {key: x for key, x in stored.items() if layer_of(key) not in skipped},
    )


def _load_layers(
    model: Any, contents: container.Contents, *, skip_mismatch: bool = False, by_name: bool = False
) -> None:
    group = contents.root.get("model_weights", contents.root)
    stores = {}
    if "layer_names" in group.attrs or "layer_names0" in group.attrs:
        weights, stored = (layout.match_by_name if by_name else layout.match_by_order)(model, group)
    elif by_name:
        raise ValueError('by_name needs the names of layers, which only save("model.h5") stores')
    else:
        weights, stored = layout.match_by_path(model, contents.datasets)
        for layer, path in hooks.layers_with("load_own_variables", model):
            stores[layer] = state.within(stored, f"{path}vars")
            weights, stored = (
                {key: x for key, x in keyed.items() if not key.startswith(f"{path}vars/")}
                for keyed in (weights, stored)
            )
    if skip_mismatch:
        weights, stored = _of_fitting_layers(weights, stored)
    state.require_fit(weights, stored, model.name)
    state.restore(weights, _arrays(stored), model.name)
    for layer, store in stores.items():
        layer.load_own_variables({key: np.asarray(x[()]) for key, x in store.items()})


def _numbered_in(contents: container.Contents, group: str) -> list[Any]:
    found = state.within(contents.datasets, f"{group}vars")
    return [found[str(index)] for index in range(len(found))]


def _load_training_state(model: Any, contents: container.Contents) -> None:
    """Random streams, the order of the data and the optimizer, where they fit this model."""
    states, stored = model._states(), _numbered_in(contents, EXTRAS)
    if [tuple(each.shape) for each in states] == [each.shape for each in stored]:
        for variable, dataset in zip(states, stored, strict=True):
            variable.overwrite(dataset[()])
    if (shuffling := contents.datasets.get(f"{EXTRAS}shuffling")) is not None:
        model._shuffling.seed, model._shuffling.passes = map(int, shuffling[()])
    legacy = contents.root.get("optimizer_weights")
    stored = layout.listed_datasets(legacy) if legacy else _numbered_in(contents, "optimizer/")
    optimizer = model.optimizer
    if not (optimizer and stored):
        return
    if (places := contents.datasets.get(f"{EXTRAS}optimized")) is not None:
        weights = model.weights
        optimized = [weights[place] for place in places[()]]
    else:
        optimized = model.trainable_weights if len(stored) > len(optimizer._counters()) else []
    if optimized:
        optimizer.build(optimized)
    variables = optimizer.variables
    fits = [tuple(each.shape) for each in variables] == [each.shape for each in stored]
    if fits and not (contents.keras_version or "").startswith("2."):
        for variable, dataset in zip(variables, stored, strict=True):
            variable.overwrite(np.asarray(dataset[()], variable.dtype))
    else:
        warnings.warn(
            "the stored optimizer's state cannot be used, so it starts anew", stacklevel=3
        )


def _compile(model: Any, stored: Mapping[str, Any]) -> None:
    try:
        model.compile_from_config(stored)
    except (TypeError, ValueError) as error:
        warnings.warn(f"the model is loaded uncompiled, since {error}", stacklevel=3)


def load_model(
    filepath: str | os.PathLike[str],
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
) -> Any:
    """The model in a .keras or .h5 file, whatever its name, with its optimizer if `compile`.

    Your own classes and functions come from `custom_objects`, by name. Code that is stored in the
    file is refused, whatever `safe_mode` says.
    """
    with _reading(filepath) as contents, custom_object_scope(custom_objects):
        if (description := contents.description) is None:
            raise ValueError("it holds weights but no model: build the model, and use load_weights")
        description = as_meant(description, contents.keras_version)
        with tracking.left_blank(contents.element_count), names_from_the_start():
            model = make_layer(description)
            if not isinstance(model, Trainer):
                raise ValueError(f"it holds a {type(model).__name__}, not a model")
            if not overrides(model, "build_from_config"):  # else `make_layer` has called it
                model._build_from_config(description.get("build_config") or {})
        _load_layers(model, contents)
        vocabularies.load(model, contents)
        hooks.load_assets(model, contents.assets)
        if compile and description.get("compile_config"):
            _compile(model, description["compile_config"])
        _load_training_state(model, contents)
    return model


def load_weights(
    model: Any,
    filepath: str | os.PathLike[str],
    skip_mismatch: bool = False,
    *,
    by_name: bool = False,
) -> None:
    """See `Model.load_weights`."""
    require_eager("load_weights")
    if not model.built:
        raise ValueError(
            f'"{model.name}" has no weights to load into: call it, or give it an Input'
        )
    with _reading(filepath) as contents:
        _load_layers(model, contents, skip_mismatch=skip_mismatch, by_name=by_name)
        if not (skip_mismatch or by_name):
            _load_training_state(model, contents)
