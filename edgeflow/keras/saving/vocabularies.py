"""What Keras stores of a lookup layer outside its config: a text file, and the idf weights.

Our own files hold both in the config, where Keras reads them too.
"""

from __future__ import annotations

from collections.abc import Iterator

from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.layers.text.lookup import Lookup
from edgeflow.keras.saving import container, layout
from edgeflow_converter.ir import Array


def _lookups(model: Layer) -> Iterator[tuple[Lookup, str]]:
    paths = layout.layer_paths(model)
    return ((layer, path) for layer, path in paths.items() if isinstance(layer, Lookup))


def idf_weights(model: Layer) -> Iterator[tuple[str, Array]]:
    """By their keys. Keras's TextVectorization also looks for them in a layer within it."""
    for layer, path in _lookups(model):
        if (weights := layer._vocabulary.idf_weights) is not None:
            yield f"{path}{layout.IDF_WEIGHTS}", weights
            yield f"{path}_lookup_layer/{layout.IDF_WEIGHTS}", weights


def load(model: Layer, contents: container.Contents) -> None:
    for layer, path in _lookups(model):
        if layer._vocabulary.tokens:
            continue
        stored = contents.assets.get(f"{path}vocabulary.txt")
        if stored is None:
            if (layer._stored_size or 0) > layer.vocabulary_size():
                raise ValueError(f'it lacks the vocabulary of "{layer.name}"')
            continue
        # Keras writes it as text, so with Windows's line ends there.
        lines = stored.decode().replace("\r\n", "\n").split("\n")
        if layer._stored_size not in (None, len(lines)):
            raise ValueError(
                f'the vocabulary of "{layer.name}" has {len(lines)} lines '
                f"for {layer._stored_size} tokens"
            )
        if len(lines) > layer.vocabulary_size():
            weights = contents.datasets.get(f"{path}{layout.IDF_WEIGHTS}")
            # A file has room for the weights of `max_tokens` tokens, if the layer pads to that.
            layer.set_vocabulary(lines, None if weights is None else weights[: len(lines)])
