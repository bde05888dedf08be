"""Downloading what a conversion reads of a repository, and nothing else."""

from __future__ import annotations

from pathlib import Path

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.architecture import read_architecture
from edgeflow_converter.importers.language.checkpoint import INDEX_FILE, SINGLE_FILE, shard_names
from edgeflow_runtime import hub

# A repository may lack any of these.
_TEXT_FILES = (
    "chat_template.jinja",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)


def fetch_language_model(address: hub.Address) -> Path:
    """The folder in the Hub's cache. A config that is refused costs no download of weights."""
    try:
        config = Path(hub.download(address._replace(path="config.json")))
    except OSError as error:
        raise ConversionError(
            f"cannot fetch {error.filename}: {error.strerror}. If it is no language model, name a "
            "file in the repository"
        ) from None
    # The cache names the folder after the commit, so every file comes from the same one.
    pinned = address._replace(revision=config.parent.name)
    try:
        read_architecture(config)
        for name in _TEXT_FILES:
            hub.download_if_present(pinned._replace(path=name))
        if not hub.download_if_present(pinned._replace(path=SINGLE_FILE)):
            index = hub.download_if_present(pinned._replace(path=INDEX_FILE))
            for name in shard_names(Path(index)) if index else ():
                hub.download(pinned._replace(path=name))
    except ConversionError as error:
        raise ConversionError(f"cannot convert {str(address).rstrip('/')}: {error}") from None
    return config.parent
