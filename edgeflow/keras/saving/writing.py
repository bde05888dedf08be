"""Writing a model in the formats of Keras, with what an exact resumption needs beside them."""

from __future__ import annotations

import io
import json
import os
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import edgeflow as ef
from edgeflow.core.frames import require_eager
from edgeflow.keras.engine.configuration import serialize
from edgeflow.keras.functional.wiring import describe_layer
from edgeflow.keras.optimizers import Optimizer
from edgeflow.keras.saving import container, hooks, layout, vocabularies
from edgeflow.train import locating
from edgeflow.train.entries import CheckpointError
from edgeflow_converter.base.atomic import atomic_file

if TYPE_CHECKING:
    from edgeflow.saved_model.signatures import Signatures

# The version whose layout these files have. Keras reads it to tell its generations apart.
_KERAS_VERSION = "3.0.0"
EXTRAS = "edgeflow/"
_FORMATS = {".keras": "keras", ".h5": "h5", ".hdf5": "h5"}


def _description(model: Any) -> dict[str, Any]:
    described = describe_layer(model)
    if inputs := model._build_config():
        described.setdefault("build_config", inputs)
    return described


def _legacy_training(model: Any) -> dict[str, Any]:
    return serialize({"optimizer_config": model.optimizer, **model._compile_arguments()})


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
        for layer, path in layout.layer_paths(model).items():
            layer.save_own_variables(root.create_group(f"{path}vars"))
        if optimizer:
            root.create_group("optimizer/vars")
            for key, variable in layout.numbered("optimizer/", optimizer.variables).items():
                root[key] = variable.fetch()
        root.update(vocabularies.idf_weights(model))
        _write_extras(model, root, optimizer)


def _write_legacy(model: Any, file: Any, optimizer: Any) -> None:
    import h5py

    for method in "save_own_variables", "save_assets":
        for layer, _ in hooks.layers_with(method, model):
            raise ValueError(f'an .h5 file has no room for {method} of "{layer.name}": use .keras')
    with h5py.File(file, "w") as root:
        root.attrs["model_config"] = json.dumps(_description(model))
        weights = root.create_group("model_weights")
        for group in root, weights:
            group.attrs["keras_version"] = _KERAS_VERSION
        layout.write_by_order(model, weights)
        if optimizer:
            root.attrs["training_config"] = json.dumps(_legacy_training(model))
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


def _keras_archive(model: Any, optimizer: Optimizer | None) -> io.BytesIO:
    description = _description(model)
    description["compile_config"] = serialize(model.get_compile_config()) if optimizer else {}
    metadata = {"keras_version": _KERAS_VERSION, container.VERSION_KEY: container.FORMAT_VERSION}
    weights, packed = io.BytesIO(), io.BytesIO()
    _write_by_path(model, weights, optimizer)
    with zipfile.ZipFile(packed, "w") as archive:
        for member, content in (
            (container.METADATA, json.dumps(metadata)),
            (container.CONFIG, json.dumps(description)),
            (container.WEIGHTS, weights.getbuffer()),
            *hooks.saved_assets(model),
        ):
            entry = zipfile.ZipInfo(member)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)  # type: ignore[arg-type]
    return packed


def _named_format(path: str) -> str | None:
    return next((form for end, form in _FORMATS.items() if path.lower().endswith(end)), None)


def format_of(path: str, save_format: str | None = None) -> str:
    """Either "keras" or "h5", or "tf" for a folder, which Keras 2 made of a bare name."""
    named = _named_format(path)
    if save_format not in (None, "keras", "h5", "tf"):
        raise ValueError(f'save_format is "keras", "h5" or "tf", not {save_format!r}')
    if save_format and named and save_format != named:
        raise ValueError(f'save_format="{save_format}" does not fit the name {path}')
    if not (save_format or named) and Path(path).suffix:
        raise ValueError(
            f"a model is saved as .keras or .h5, or as a folder without an extension, not as "
            f"{path}. For a file to deploy, use edgeflow.convert"
        )
    return save_format or named or "tf"


def _write(path: str | os.PathLike[str], content: io.BytesIO) -> None:
    """From memory, since HDF5 does not fail cleanly on a full disk."""
    with atomic_file(path) as file:
        file.write(content.getbuffer())


def _require_unused(path: str | os.PathLike[str]) -> None:
    if os.path.exists(path):
        raise FileExistsError(f"{os.fspath(path)} exists, and overwrite is False")


def save_model(
    model: Any,
    filepath: str | os.PathLike[str],
    overwrite: bool = True,
    *,
    include_optimizer: bool = True,
    save_format: str | None = None,
    signatures: Signatures = None,
) -> None:
    """See `Model.save`. The same model gives the same bytes."""
    optimizer = _prepared_optimizer(model, include_optimizer)
    form = format_of(os.fspath(filepath), save_format)
    if signatures is not None and form != "tf":
        raise ValueError(f"a .{form} file has no signatures: save to a name without an extension")
    if not model._strategy.is_chief:
        return
    if not overwrite:
        _require_unused(filepath)
    if form == "h5":
        _write_legacy(model, content := io.BytesIO(), optimizer)
    else:
        content = _keras_archive(model, optimizer)
    if form == "tf":
        if signatures is None:
            model.export(filepath, verbose=False)
        else:
            ef.saved_model.save(model, filepath, signatures)
        filepath = Path(filepath, container.IN_FOLDER)
    _write(filepath, content)


def _note_as_latest(path: Path) -> None:
    """For `train.latest_checkpoint`. A state file that is in other use stays as it is."""
    try:
        listed = locating.listed_checkpoints(path.parent)
    except CheckpointError:  # such as weights that were saved under the state file's name
        return
    if not any(map(locating.file_of, listed)):
        locating.write_state(path.parent, [os.fspath(path)])


def save_weights(model: Any, filepath: str | os.PathLike[str], overwrite: bool = True) -> None:
    """See `Model.save_weights`."""
    is_prefix = _named_format(os.fspath(filepath)) is None
    if is_prefix and not model.built and model._awaited is None:
        # Keras 2 wrote an empty checkpoint. Here one would only replace a good file.
        warnings.warn(f'"{model.name}" has no weights yet, so nothing is saved', stacklevel=3)
        return
    optimizer, weights = _prepared_optimizer(model, True), io.BytesIO()
    if model._strategy.is_chief:
        if not overwrite:
            _require_unused(filepath)
        _write_by_path(model, weights, optimizer)
        _write(filepath, weights)
        if is_prefix and Path(filepath).name != locating.STATE_FILE:
            _note_as_latest(Path(filepath))
