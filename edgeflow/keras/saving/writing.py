"""Writing a model in the formats of Keras, with what an exact resumption needs beside them."""

from __future__ import annotations

import io
import json
import os
import zipfile
from typing import Any

import numpy as np

from edgeflow.core.frames import require_eager
from edgeflow.keras.engine.configuration import serialize
from edgeflow.keras.functional.wiring import describe_layer
from edgeflow.keras.optimizers import Optimizer
from edgeflow.keras.saving import container, layout, vocabularies
from edgeflow_converter.base.atomic import atomic_file

# The version whose layout these files have. Keras reads it to tell its generations apart.
_KERAS_VERSION = "3.0.0"
EXTRAS = "edgeflow/"


def _description(model: Any) -> dict[str, Any]:
    inputs = model._build_config()
    return describe_layer(model) | ({"build_config": inputs} if inputs else {})


def _training(model: Any, key: str) -> dict[str, Any]:
    return serialize({key: model.optimizer, **model._compile_arguments()})


def _write_extras(model: Any, root: Any, optimizer: Any) -> None:
    root.attrs[container.VERSION_KEY] = container.FORMAT_VERSION
    for key, variable in layout.numbered(EXTRAS, model._states()).items():
        root[key] = variable.fetch()
    root[f"{EXTRAS}shuffling"] = [model._shuffling.seed, model._shuffling.passes]
    places = {weight: index for index, weight in enumerate(model.weights)}
    if optimizer and all(variable in places for variable in optimizer.updated):
        root[f"{EXTRAS}optimized"] = np.array([places[v] for v in optimizer.updated], np.int64)


def _write_by_path(model: Any, file: Any, optimizer: Any) -> None:
    import h5py

    with h5py.File(file, "w") as root:
        groups = {path: layer._own_weights() for layer, path in layout.layer_paths(model).items()}
        if optimizer:
            groups["optimizer/"] = optimizer.variables
        for path, variables in groups.items():
            root.create_group(f"{path}vars")
            for key, variable in layout.numbered(path, variables).items():
                root[key] = variable.fetch()
        root.update(vocabularies.idf_weights(model))
        _write_extras(model, root, optimizer)


def _write_legacy(model: Any, file: Any, optimizer: Any) -> None:
    import h5py

    with h5py.File(file, "w") as root:
        root.attrs["model_config"] = json.dumps(_description(model))
        weights = root.create_group("model_weights")
        for group in root, weights:
            group.attrs["keras_version"] = _KERAS_VERSION
        layout.write_by_order(model, weights)
        if optimizer:
            root.attrs["training_config"] = json.dumps(_training(model, "optimizer_config"))
            layout.write_listed(root.create_group("optimizer_weights"), optimizer.variables)
        _write_extras(model, root, optimizer)


def _prepared_optimizer(model: Any, wanted: bool) -> Optimizer | None:
    require_eager("saving a model")
    if model._awaited is not None or not model.built:
        raise ValueError(f'"{model.name}" has no weights yet: call it, or give it an Input')
    optimizer = model.optimizer if wanted and model.compiled else None
    if optimizer and optimizer._awaited is not None:
        optimizer.build(model.trainable_weights)
    return optimizer


def save_model(
    model: Any, filepath: str | os.PathLike[str], *, include_optimizer: bool = True
) -> None:
    """See `Model.save`. The same model gives the same bytes."""
    optimizer, name = _prepared_optimizer(model, include_optimizer), os.fspath(filepath).lower()
    if not name.endswith((".keras", ".h5", ".hdf5")):
        raise ValueError(
            f"a model is saved as .keras or .h5, not as {os.fspath(filepath)}. For a file to "
            "deploy, use edgeflow.convert"
        )
    if not model._strategy.is_chief:
        return
    weights = io.BytesIO()
    if not name.endswith(".keras"):
        _write_legacy(model, weights, optimizer)
        with atomic_file(filepath) as file:
            file.write(weights.getbuffer())
        return
    description = _description(model)
    description["compile_config"] = _training(model, "optimizer") if optimizer else {}
    metadata = {"keras_version": _KERAS_VERSION, container.VERSION_KEY: container.FORMAT_VERSION}
    _write_by_path(model, weights, optimizer)
    with atomic_file(filepath) as file, zipfile.ZipFile(file, "w") as archive:
        for member, content in (
            (container.METADATA, json.dumps(metadata)),
            (container.CONFIG, json.dumps(description)),
            (container.WEIGHTS, weights.getbuffer()),
        ):
            entry = zipfile.ZipInfo(member)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)  # type: ignore[arg-type]


def save_weights(model: Any, filepath: str | os.PathLike[str]) -> None:
    optimizer, weights = _prepared_optimizer(model, True), io.BytesIO()
    if model._strategy.is_chief:
        # Through memory, since HDF5 does not fail cleanly on a full disk.
        _write_by_path(model, weights, optimizer)
        with atomic_file(filepath) as file:
            file.write(weights.getbuffer())
