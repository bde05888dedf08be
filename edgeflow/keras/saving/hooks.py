"""What a user's layer saves in its own way, through the methods of Keras that it overrides."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from edgeflow.keras.engine.configuration import overrides
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.saving import layout
from edgeflow.keras.saving.container import ASSETS


def layers_with(method: str, model: Layer) -> Iterator[tuple[Layer, str]]:
    """With their paths in a file."""
    paths = layout.layer_paths(model)
    return ((layer, path) for layer, path in paths.items() if overrides(layer, method))


def saved_assets(model: Layer) -> Iterator[tuple[str, bytes]]:
    """By their names in the archive."""
    for layer, path in layers_with("save_assets", model):
        with tempfile.TemporaryDirectory() as folder:
            layer.save_assets(folder)
            for file in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
                yield f"{ASSETS}{path}{file.relative_to(folder).as_posix()}", file.read_bytes()


def load_assets(model: Layer, assets: Mapping[str, bytes]) -> None:
    for layer, path in layers_with("load_assets", model):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            for member in (member for member in assets if member.startswith(path)):
                file = (folder / member.removeprefix(path)).resolve()
                if folder not in file.parents:
                    raise ValueError(f"its asset {member} would lie outside the layer's folder")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(assets[member])
            layer.load_assets(name)
